"""Trickbench's speed beside plain PyTorch loops and Lightning, on fashion-mini.

The arm `window` needs a display of 1920x1080, so that the window shows every view.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from rounds import Rounds, alternate, python, report, report_ratio

from workbench_core import load_experiment, open_run
from workbench_core.store.run import read_contents

HERE = Path(__file__).parent
SAMPLES = 10_000
EPOCHS = {"starter": load_experiment().train.epochs, "speedrun": 1}
TEXTBOOK_EPOCHS = 2
TRIAL_EPOCHS = {"starter": 4, "speedrun": 1}
"""The length of the runs that find the best number of `DataLoader` workers."""
# The machine's speed drifts, so the arms that come closest to Trickbench run right beside it.
SHARED_ARMS = ["hand-tuned", "command-line", "lightning-tuned", "lightning-dataloader"]
ARMS = {"starter": ["textbook", "window", *SHARED_ARMS], "speedrun": SHARED_ARMS}
RATIOS = [
    ("hand-tuned", "textbook"),
    ("command-line", "textbook"),
    ("command-line", "hand-tuned"),
    ("window", "hand-tuned"),
    ("lightning-tuned", "hand-tuned"),
    ("lightning-dataloader", "hand-tuned"),
    ("command-line", "lightning-tuned"),
    ("command-line", "lightning-dataloader"),
    ("window", "lightning-tuned"),
    ("window", "lightning-dataloader"),
]


def run_flags(epochs: int, seed: int) -> list[str]:
    settings = {
        "seed": seed,
        "data.source": "fashion-mini",
        "train.epochs": epochs,
        "train.device": "cpu",
        "train.score_test": "false",
    }
    return [f"--set={key}={value}" for key, value in settings.items()]


def training_seconds(run: Path) -> float:
    return read_contents(run).facts["progress"]["seconds"]


class Comparison:
    """Trains one template in several ways. Each measurement returns samples a second."""

    def __init__(self, template: str, epochs: int, keep_memory: bool) -> None:
        self.template = template
        self.epochs = epochs
        self.plain_flags = ["--keep-memory"] if keep_memory else []
        self.workers = 0
        self.accuracies: Rounds = defaultdict(list)
        self.launch_seconds: list[float] = []
        self.shapes: list[list[int]] | None = None

    def measure(self, arm: str) -> float:
        if arm == "command-line":
            return self.command_line()
        if arm == "window":
            return json.loads(python(HERE / "window_probe.py", self.epochs))["speed"]
        epochs = TEXTBOOK_EPOCHS if arm == "textbook" else self.epochs
        result = json.loads(self.plain_loop(arm, epochs, self.workers))
        self.note(arm, result["accuracy"], result["shapes"])
        return result["speed"]

    def plain_loop(self, arm: str, epochs: int, workers: int) -> str:
        flags = [*self.plain_flags, f"--workers={workers}"]
        return python(HERE / "plain_loops.py", arm, self.template, epochs, *flags)

    def choose_workers(self, candidates: list[int]) -> None:
        """Gives `lightning-dataloader` the number of workers that is fastest in a short run."""

        def speed_with(workers: int) -> float:
            printed = self.plain_loop("lightning-dataloader", TRIAL_EPOCHS[self.template], workers)
            speed = json.loads(printed)["speed"]
            print(f"lightning-dataloader with {workers} workers: {speed:,.0f} samples/s")
            return speed

        self.workers = max(candidates, key=speed_with) if len(candidates) > 1 else candidates[0]

    def command_line(self) -> float:
        flags = run_flags(self.epochs, seed=len(self.launch_seconds))
        with tempfile.TemporaryDirectory() as folder:
            out, start = Path(folder, "run.h5"), time.perf_counter()
            python("-m", "workbench_core", "run", self.template, *flags, "--out", out)
            self.launch_seconds.append(time.perf_counter() - start)
            run = open_run(out)
            shapes = sorted(list(weight.shape) for weight in run.weights().values())
            self.note("command-line", run.metrics["val/accuracy"], shapes)
            return SAMPLES * self.epochs / training_seconds(out)

    def note(self, arm: str, accuracy: float, shapes: list[list[int]]) -> None:
        """Keeps an arm's accuracy, and makes sure that all arms train the same model."""
        if self.shapes not in (None, shapes):
            sys.exit(f"The model of '{self.template}' has changed. Update plain_recipes.py.")
        self.shapes = shapes
        self.accuracies[arm].append(100 * accuracy)

    def run(self, arms: list[str], rounds: int, workers: list[int]) -> None:
        print(f"{self.template}, epochs: {self.epochs}", flush=True)
        if "lightning-dataloader" in arms:
            self.choose_workers(workers)
        results = alternate({arm: partial(self.measure, arm) for arm in arms}, rounds)
        for arm, speeds in results.items():
            report(f"{arm}, samples/s", speeds, 0)
        for first, second in RATIOS:
            if first in results and second in results:
                report_ratio(results, first, second)
        for arm, accuracies in self.accuracies.items():
            report(f"{arm}, validation accuracy, %", accuracies)
        if self.launch_seconds:
            report("trickbench run, seconds from launch to exit", self.launch_seconds, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=7)
    parser.add_argument("--templates", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--arms", nargs="+", choices=ARMS["starter"], default=ARMS["starter"])
    parser.add_argument("--epochs", type=int, help=f"by default {EPOCHS}")
    parser.add_argument(
        "--workers",
        type=int,
        nargs="+",
        default=[0, 1, 2],
        help="the numbers of workers that lightning-dataloader tries; one number skips the search",
    )
    parser.add_argument(
        "--keep-memory",
        action="store_true",
        help="tune the allocator of the plain loops and of Lightning as Trickbench tunes its own",
    )
    arguments = parser.parse_args()
    for template in arguments.templates:
        if arms := [arm for arm in ARMS[template] if arm in arguments.arms]:
            epochs = arguments.epochs or EPOCHS[template]
            comparison = Comparison(template, epochs, arguments.keep_memory)
            comparison.run(arms, arguments.rounds, arguments.workers)


if __name__ == "__main__":
    main()

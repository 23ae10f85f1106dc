"""Tries the verdicts and the tuner on changes whose truth is known.

python benchmarks/studies.py [nothing] [planted] [target] [equal] [tuner]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from photographs import cut
from pydantic import JsonValue

import workbench_core as tb
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.store.run import read_contents
from workbench_core.studies.conduct import conduct
from workbench_core.studies.saved.question import Question
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.tuning.speed import make_it_fast
from workbench_core.studies.verdicts.wording import describe_speed, describe_verdict

SLOW = """
import time

class Slow:
    def change_batch(self, inputs, targets, step):
        self._began = time.perf_counter()
        return inputs, targets

    def after_step(self, model, step):
        until = time.perf_counter() + 0.2 * (time.perf_counter() - self._began)
        while time.perf_counter() < until:
            pass
"""


def count_claims(experiment: tb.Experiment, change: dict[str, JsonValue], times: int) -> None:
    """Counts the verdicts on speed. Each is measured in a new process, as a user's would be."""
    settings = VerdictSettings(quick=True)
    question = Question(kind="verdict", experiment=experiment, tried=change, settings=settings)
    verdicts = []
    start = time.monotonic()
    for _ in range(times):
        speed = conduct(question).rows[0].speed
        verdicts.append(speed.verdict)
        print(f"  {describe_speed(speed)}", flush=True)
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in ("better", "worse", "unclear"))
    print(f"{describe_values(change)}: {counts}; {(time.monotonic() - start) / times:.0f} s each")


def nothing(folder: Path) -> None:
    """The change has no effect on speed, so any claim is false."""
    count_claims(tb.load_experiment(), {"train.keep_checkpoints": 4}, 20)


def with_slow_plugin(folder: Path) -> tb.Experiment:
    """The plugin makes every step's forward, backward and update take a fifth longer."""
    file = folder / "slow.py"
    file.write_text(SLOW)
    trust([file])
    return tb.load_experiment().with_values({"plugins": [file]})


def planted(folder: Path) -> None:
    count_claims(with_slow_plugin(folder), {"tricks.slow": True}, 4)


def print_verdict(
    experiment: tb.Experiment, change: dict[str, JsonValue], **choices: object
) -> None:
    """Prints a verdict from whole runs alone."""
    settings = VerdictSettings(only="quality").changed(**choices)
    start = time.monotonic()
    study = conduct(
        Question(kind="verdict", experiment=experiment, tried=change, settings=settings)
    )
    print(f"{describe_values(change | choices)}, in {time.monotonic() - start:.0f} s:")
    print("\n".join(f"  {line}" for line in describe_verdict(study.rows[0])), flush=True)


def target(folder: Path) -> None:
    """Neither change alters the weights, so the true ratios are 1 and nearly 1.2."""
    experiment = with_slow_plugin(folder).with_values({"train.epochs": 3})
    print_verdict(experiment, {"data.max_bad": 0.5}, target=0.75)
    other_seeds = experiment.with_values({"seed": 100})  # So that no timed run is reused.
    print_verdict(other_seeds, {"tricks.slow": True}, target=0.75)


def equal(folder: Path) -> None:
    """A CNN learns more from each step than an MLP, but takes far fewer steps a second."""
    experiment = tb.load_experiment().with_values({"model.source": "mlp", "train.epochs": 3})
    for choices in ({}, {"equal": "time"}):
        print_verdict(experiment, {"model.source": "small-cnn"}, **choices)


def tuner(folder: Path) -> None:
    """Tunes a textbook DataLoader setup, and checks the claimed gain with whole runs."""
    cut(folder / "photographs", 1000)
    data = {"source": str(folder / "photographs"), "loader": "dataloader", "workers": 0}
    textbook = tb.Experiment.from_table({"data": data, "train": {"batch_size": 64}})
    start = time.monotonic()
    with TrialRunner() as runner:
        tuned = make_it_fast(runner, textbook)
    print(
        f"Tuned in {time.monotonic() - start:.0f} s: {describe_values(tuned.values)}. "
        f"{tuned.summary}"
    )
    print("\n".join(f"  {title}: {outcome}" for title, outcome in tuned.trials))
    for _ in range(3):
        runs = (tb.train(textbook, values) for values in ({}, tuned.values))
        before, after = (read_contents(run.path).facts["progress"]["seconds"] for run in runs)
        print(f"  Whole runs: {before:.1f} s and {after:.1f} s, {before / after:.2f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRICKBENCH_HOME"] = home
        for study in (nothing, planted, target, equal, tuner):
            if study.__name__ in sys.argv or not sys.argv[1:]:
                study(Path(home))

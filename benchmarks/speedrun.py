"""The speed record on the full Fashion-MNIST: the `speedrun` template beside `wide-cnn`.

Each run has a fresh process. Its time goes from reading the data to the finished file, so
it covers whitening, validation and scoring the test images, but not importing torch.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rounds import python

from workbench_core import load_experiment, open_run
from workbench_core.store.run import read_contents


class Result(NamedTuple):
    """One run's test accuracy in percent, and its seconds in all and from its first step on."""

    accuracy: float
    seconds: float
    training_seconds: float


def train_here(template: str, settings: dict[str, object]) -> Result:
    """Trains in this process, which is set up as that of `trickbench run` is."""
    from workbench_core.backend.engine.process_memory import lasting_imports

    with lasting_imports():
        from workbench_core.backend.engine.session import Session
    experiment = load_experiment(template).with_values(settings)
    with tempfile.TemporaryDirectory() as folder:
        out, began = Path(folder, "run.h5"), time.perf_counter()
        Session(out).start(experiment)
        seconds = time.perf_counter() - began
        accuracy = 100 * open_run(out).metrics.get("test/accuracy", float("nan"))
        return Result(accuracy, seconds, read_contents(out).facts["progress"]["seconds"])


def train(template: str, settings: dict[str, object]) -> Result:
    return Result(*json.loads(python(__file__, "--train", template, json.dumps(settings))))


def wide_cnn_seconds(data: str, epochs: int) -> float:
    """The seconds of a whole run, from timing that many of its epochs."""
    all_epochs = load_experiment("wide-cnn").train.epochs
    result = train("wide-cnn", {"data.source": data, "train.epochs": epochs})
    return result.seconds + result.training_seconds * (all_epochs / epochs - 1)


def script_seconds(command: str) -> float:
    """Runs a script that times itself, and whose output ends as in 'in 208.0 s'."""
    output = subprocess.run(shlex.split(command), capture_output=True, text=True, check=True).stdout
    print(f"The script says: {output.strip()}")
    if found := re.search(r"in ([\d.]+) s\s*$", output):
        return float(found[1])
    sys.exit("The script's output must end with its time, as in 'in 208.0 s'.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of Fashion-MNIST's four IDX files")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--wide-epochs", type=int, default=20, help="how many to time, of 20")
    parser.add_argument("--script", help="the command of a script to race as well")
    arguments = parser.parse_args()

    rivals = {}
    results = []
    for seed in range(arguments.seeds):
        settings = {"seed": seed, "data.source": arguments.data, "train.score_test": True}
        results.append(train("speedrun", settings))
        print(f"speedrun, seed {seed}: {results[-1].accuracy:.2f}% in {results[-1].seconds:.1f} s")
        if seed == 0:  # The rivals run between the seeds, so that drift favours neither side.
            rivals["wide-cnn"] = wide_cnn_seconds(arguments.data, arguments.wide_epochs)
        if seed == min(1, arguments.seeds - 1) and arguments.script:
            rivals["the script"] = script_seconds(arguments.script)
    seconds = fmean(result.seconds for result in results)
    print(f"speedrun: {fmean(result.accuracy for result in results):.2f}% in {seconds:.1f} s")
    for name, theirs in rivals.items():
        print(f"{name}: {theirs:.0f} s, which is {theirs / seconds:.2f} times as long")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        print(json.dumps(train_here(sys.argv[2], json.loads(sys.argv[3]))))
    else:
        main()

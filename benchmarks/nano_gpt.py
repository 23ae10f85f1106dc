"""The speed of `reproduce nano-gpt` over that of the same model in a plain loop. It needs POSIX.

The two processes take turns every few steps, so both meet the same changes in the machine's speed.
The figure covers every step after the first turn, with all that Trickbench records and saves
meanwhile. It leaves out starting up, and the last validation.
"""

import argparse
import json
import os
import random
import socket
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from workbench_core import open_run
from workbench_core.spec.catalog.published import PUBLICATIONS
from workbench_core.studies.reproduction import experiments_for

HERE = Path(__file__).parent
PUBLISHED_STEPS = 2000
STEPS_PER_TURN = 10
STEPS_PER_SPOT_CHECK = 250
CHECKPOINT_SECONDS = 10
"""Checkpoints go by the wall clock, so this gives one per 5 s of training, as `auto` does."""
SPIN_SECONDS = 0.015
"""After a turn, torch's threads keep the cores busy for a moment before they sleep."""


class Arm:
    """A process that trains only during its turns. It takes the first one as it starts."""

    def __init__(self, command: list[object], output: Path) -> None:
        self.output = output
        self.seconds = 0.0
        self.channel, theirs = socket.socketpair()
        command = [HERE / "await_turns.py", theirs.fileno(), STEPS_PER_TURN, *command]
        with theirs, output.open("w") as stream:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, command)],
                env={**os.environ, "TRICKBENCH_HOME": str(output.parent)},
                pass_fds=[theirs.fileno()],
                stdout=stream,
                stderr=stream,
            )

    def await_end_of_turn(self) -> None:
        if not self.channel.recv(1):
            sys.exit(self.output.read_text())

    def take_turn(self) -> None:
        time.sleep(SPIN_SECONDS)
        start = time.perf_counter()
        self.channel.sendall(b".")
        self.await_end_of_turn()
        self.seconds += time.perf_counter() - start

    def cpu_seconds(self) -> float:
        """This includes what its threads do while the other arm has its turn."""
        times = psutil.Process(self.process.pid).cpu_times()
        return times.user + times.system

    def finish(self) -> None:
        self.channel.sendall(b".")
        if self.process.wait():
            sys.exit(self.output.read_text())
        self.channel.close()


def write_random_text(file: Path) -> Path:
    """As many characters as Tiny Shakespeare has, of as many kinds."""
    characters = string.ascii_letters + string.digits + " .\n"
    file.write_text("".join(random.Random(0).choices(characters, k=1_115_394)))
    return file


def compare(text: Path, steps: int, threads: int, spot_checks: bool, folder: Path) -> None:
    held_out = 0.1 * min(steps / PUBLISHED_STEPS, 1)
    changes = {
        "data.validation": held_out,
        "train.steps": steps,
        "train.device": "cpu",
        "train.threads": threads,
        "train.checkpoint_seconds": CHECKPOINT_SECONDS,
    }
    if spot_checks:  # The first is not timed. The others are as frequent as in a whole run.
        changes["task_options.spot_checks"] = 1 + round(steps / STEPS_PER_SPOT_CHECK)
    publication = PUBLICATIONS["nano-gpt"]
    [experiment] = experiments_for(publication, publication.models[0], 1, changes, text)
    settings, run_file = folder / "nano.toml", folder / "nano.h5"
    settings.write_text(experiment.to_toml())
    ours = Arm(["workbench_core", "run", settings, "--out", run_file], folder / "ours.txt")
    plain = Arm(["plain_gpt", text, steps, held_out, threads], folder / "plain.txt")
    arms = {"Trickbench": ours, "The plain loop": plain}
    for arm in arms.values():
        arm.await_end_of_turn()
    cpu_before = {arm: arm.cpu_seconds() for arm in arms.values()}
    turns = steps // STEPS_PER_TURN - 1
    for _ in range(turns):
        for arm in arms.values():
            arm.take_turn()
    cpu = {arm: arm.cpu_seconds() - cpu_before[arm] for arm in arms.values()}
    for arm in arms.values():
        arm.finish()

    run = open_run(run_file)
    result = json.loads(plain.output.read_text().splitlines()[-1])
    weights = sum(each.size for name, each in run.weights().items() if name != "head.weight")
    if weights != result["parameters"]:
        sys.exit("The model of 'reproduce nano-gpt' has changed. Update plain_gpt.py.")
    losses = {ours: run.metrics["val/loss"], plain: result["loss"]}
    timed_steps = turns * STEPS_PER_TURN
    for name, arm in arms.items():
        print(
            f"{name:<16}{1000 * arm.seconds / timed_steps:6.1f} ms a step, "
            f"{1000 * cpu[arm] / timed_steps:6.1f} ms of CPU, validation loss {losses[arm]:.3f}"
        )
    print(f"Our speed over the plain loop's: {plain.seconds / ours.seconds:.3f}")
    print(f"The same by CPU time: {cpu[plain] / cpu[ours]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a text; by default, random characters")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--spot-checks",
        action="store_true",
        help="also have Trickbench score and write samples as it goes, as its templates do",
    )
    arguments = parser.parse_args()
    if arguments.steps < 2 * STEPS_PER_TURN:
        parser.error(f"--steps must be at least {2 * STEPS_PER_TURN}.")
    with tempfile.TemporaryDirectory() as folder:
        text = arguments.data or write_random_text(Path(folder, "random.txt"))
        compare(
            text.resolve(), arguments.steps, arguments.threads, arguments.spot_checks, Path(folder)
        )


if __name__ == "__main__":
    main()

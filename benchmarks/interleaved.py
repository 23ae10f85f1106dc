"""The three closest arms of `throughput.py`, taking turns every few steps. It needs POSIX.

A shared machine's speed can change by half from one run to the next. Here all arms meet the same
changes. Each has a fresh process, and the time that it waits is taken off its own clock.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from pathlib import Path

from rounds import Rounds, report, report_ratio
from throughput import EPOCHS, HERE, RATIOS, SAMPLES, run_flags, training_seconds

ARMS = ["hand-tuned", "command-line", "lightning-tuned"]
STEPS_PER_TURN = {"starter": 10, "speedrun": 2}
CHECKPOINT_SECONDS = 5 * len(ARMS)
"""Checkpoints go by the wall clock, so this gives one per 5 s of training, as `auto` does."""
SPIN_SECONDS = 0.015
"""After a turn, torch's threads keep the cores busy for a moment before they sleep."""


class Arm:
    """A process that trains only during its turns. The first turn includes starting up."""

    def __init__(self, name: str, template: str, epochs: int, seed: int, folder: Path) -> None:
        self.name = name
        self.samples = SAMPLES * epochs
        self.out = folder / name
        self.waited = 0.0
        command = ["plain_loops", name, template, epochs]
        if name == "command-line":
            command = ["workbench_core", "run", template, *run_flags(epochs, seed), "--out"]
            command += [self.run_file, f"--set=train.checkpoint_seconds={CHECKPOINT_SECONDS}"]
        self.channel, theirs = socket.socketpair()
        command = [HERE / "await_turns.py", theirs.fileno(), STEPS_PER_TURN[template], *command]
        with theirs, self.out.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, command)],
                env={**os.environ, "TRICKBENCH_HOME": str(folder)},
                pass_fds=[theirs.fileno()],
                stdout=output,
                stderr=output,
            )
        self.await_end_of_turn()

    @property
    def run_file(self) -> Path:
        return self.out.with_suffix(".h5")

    def take_turn(self) -> None:
        time.sleep(SPIN_SECONDS)
        self.waited += time.perf_counter() - self.waiting_since
        self.channel.sendall(b".")
        self.await_end_of_turn()

    def await_end_of_turn(self) -> None:
        self.has_ended = not self.channel.recv(1)
        self.waiting_since = time.perf_counter()
        if self.has_ended:
            self.channel.close()
            if self.process.wait():
                sys.exit(self.out.read_text())

    def speed(self) -> float:
        """Samples a second, over its own turns."""
        if self.name == "command-line":
            seconds = training_seconds(self.run_file)
        else:
            seconds = self.samples / json.loads(self.out.read_text().splitlines()[-1])["speed"]
        return self.samples / (seconds - self.waited)


def compare(template: str, epochs: int, rounds: int) -> None:
    print(f"{template}, epochs: {epochs}", flush=True)
    results: Rounds = defaultdict(list)
    for seed in range(rounds):
        names = ARMS[::-1] if seed % 2 else ARMS
        with tempfile.TemporaryDirectory() as folder:
            arms = [Arm(name, template, epochs, seed, Path(folder)) for name in names]
            waiting = deque(arms)
            while waiting:
                arm = waiting.popleft()
                if not arm.has_ended:
                    arm.take_turn()
                    waiting.append(arm)
            for arm in arms:
                results[arm.name].append(arm.speed())
    for name, speeds in results.items():
        report(f"{name}, samples/s", speeds, 0)
    for first, second in RATIOS:
        if first in results and second in results:
            report_ratio(results, first, second)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rounds", type=int, nargs="?", default=3)
    parser.add_argument("--templates", nargs="+", choices=EPOCHS, default=list(EPOCHS))
    parser.add_argument("--epochs", type=int, help=f"by default {EPOCHS}")
    arguments = parser.parse_args()
    for template in arguments.templates:
        compare(template, arguments.epochs or EPOCHS[template], arguments.rounds)


if __name__ == "__main__":
    main()

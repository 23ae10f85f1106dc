"""The time of each template, from launch to exit: python templates.py TEMPLATE...

The start page's times in resources/gallery.toml come from these.
"""

import argparse
import os
import time

from rounds import python

from workbench_core import load_experiment


def measure(template: str, *settings: str) -> tuple[float, float]:
    """Seconds by the clock, and seconds of CPU."""
    before, start = os.times(), time.perf_counter()
    python("-m", "app.main", "run", template, *(f"--set={setting}" for setting in settings))
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    return time.perf_counter() - start, cpu


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("templates", nargs="+")
parser.add_argument("--threads", default="auto")
parser.add_argument("--extrapolate", action="store_true", help="from runs of 1 and 3 epochs")
arguments = parser.parse_args()
threads = f"train.threads={arguments.threads}"
for name in arguments.templates:
    if arguments.extrapolate:
        epochs = load_experiment(name).train.epochs
        ones, threes = (measure(name, threads, f"train.epochs={count}") for count in (1, 3))
        clock, cpu = (a + (b - a) / 2 * (epochs - 1) for a, b in zip(ones, threes, strict=True))
    else:
        clock, cpu = measure(name, threads)
    print(f"{name:<16}{clock:6.0f} s{cpu:6.0f} s of CPU", flush=True)

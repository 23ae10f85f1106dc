"""Runs the arms of a benchmark in turn, round after round, and reports ratios within rounds."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from statistics import median

Rounds = dict[str, list[float]]


def python(*arguments: object) -> str:
    """Runs a fresh Python, with its files in a scratch folder, and returns its last line."""
    with tempfile.TemporaryDirectory() as home:
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env={**os.environ, "TRICKBENCH_HOME": home},
            capture_output=True,
            text=True,
        )
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout.splitlines()[-1]


def alternate(arms: dict[str, Callable[[], float]], rounds: int) -> Rounds:
    """Measures every arm in each round. The order flips, so that drift favours none of them."""
    results: Rounds = {name: [] for name in arms}
    order = list(arms)
    for _ in range(rounds):
        for name in order:
            results[name].append(arms[name]())
        order.reverse()
    return results


def report(title: str, values: list[float], digits: int = 2) -> None:
    middle, low, high = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
    print(f"{title:<52}{middle:>9}  ({low} to {high})", flush=True)


def ratios(results: Rounds, first: str, second: str) -> list[float]:
    return [a / b for a, b in zip(results[first], results[second], strict=True)]


def report_ratio(results: Rounds, first: str, second: str) -> None:
    report(f"{first} / {second}", ratios(results, first, second))

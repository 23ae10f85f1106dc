"""The parts of the report, in the order in which they run."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpu.cifar import race_cifar
from gpu.findings import Recorder
from gpu.machine import describe
from gpu.races import RACES, run_race
from gpu.testing import run_tests
from gpu.verdicts import TRICKS, take_verdict


class Part(NamedTuple):
    """A job that runs in a process of its own. `run` takes the device."""

    title: str
    share: float
    """Its weight when the time is divided, which is about the seconds that it gets."""
    run: Callable[[str, Recorder], None]


# What the earlier parts leave of their time goes to the later ones, so the least certain come last.
PARTS = {"machine": Part("The machine", 25, describe)}
for name, race in RACES.items():
    PARTS[name] = Part(f"Race: {race.title}", race.share, partial(run_race, race))
PARTS["cifar"] = Part("Race: the CIFAR-10 speedrun", 45, race_cifar)
for name, share in TRICKS.items():
    PARTS[name] = Part(f"Verdict: {name}", share, partial(take_verdict, name))
PARTS["tests"] = Part("The gpu tests", 110, run_tests)

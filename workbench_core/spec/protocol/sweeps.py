"""What a saved sweep records: what it varies, and the confirmation of its winner."""

from dataclasses import dataclass

from pydantic import Field, JsonValue

from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.verdicts import Interval

DEFAULT_TRIALS = 20
DEFAULT_CONFIRMING_SEEDS = 3


@dataclass(frozen=True)
class Range:
    """The numbers that a search may choose from. If both ends are whole, so are its choices."""

    low: int | float
    high: int | float
    log: bool
    """Whether to search on a logarithmic scale."""


Space = dict[str, list[JsonValue] | Range]
"""For each dotted key, the values that it may take."""


@dataclass(frozen=True)
class Cluster:
    """Where to send jobs, and what each of them asks for."""

    kind: str = "slurm"
    """`slurm`, or `local` to try the same jobs out as processes on this machine."""
    partition: str = ""
    minutes: int = 60
    gpus: int = 1
    cpus: int = 4
    memory: int | None = None
    """The bytes of RAM for each job, or None for the cluster's default."""


class SweepPlan(Model):
    """What a sweep varies in its experiment, and where it trains."""

    seeds: int = 1
    """Each setting is trained on this many seeds."""
    grid: Space = Field(default_factory=dict)
    search: Space = Field(default_factory=dict)
    trials: int = DEFAULT_TRIALS
    """The number of settings that the search tries at each point of the grid."""
    confirming_seeds: int = DEFAULT_CONFIRMING_SEEDS
    """The winner is trained again on this many new seeds. With 0 it stays unconfirmed."""
    cluster: Cluster | None = None

    @property
    def varied_keys(self) -> list[str]:
        """The dotted keys that take more than one value, other than the seed."""
        varied = []
        for key, choices in (self.grid | self.search).items():
            is_constant = isinstance(choices, list) and all(each == choices[0] for each in choices)
            if key != "seed" and not is_constant:
                varied.append(key)
        return varied

    @property
    def confirms_a_winner(self) -> bool:
        return bool(self.varied_keys) and self.confirming_seeds > 0

    @property
    def title(self) -> str:
        """Such as `Sweep of train.lr and tricks.mixup`."""
        *others, last = self.varied_keys or ["seeds"]
        if others:
            return f"Sweep of {', '.join(others)} and {last}"
        return f"Sweep of {last}"


class Confirmation(Model):
    """The score of a sweep's winner on new seeds, and on samples that did not choose it."""

    values: dict[str, JsonValue]
    """The winner's settings."""
    score: Interval
    seeds: list[int]
    """The new seeds on which it trained to the end."""
    samples: int
    """The number of held-back samples that each of those runs was scored on."""
    errors: list[str]
    """Why each of the other new seeds failed."""

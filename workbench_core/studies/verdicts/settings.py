"""What the user chooses about how a verdict is measured."""

from dataclasses import dataclass

DEFAULT_SEEDS = 5


@dataclass(frozen=True)
class VerdictSettings:
    """How thoroughly to measure a verdict, or each row of an ablation."""

    seeds: int = DEFAULT_SEEDS
    """The number of whole runs of each arm."""
    quick: bool = False
    """Measure only speed and memory, which need no whole runs."""
    tune_rate: bool = False
    """Find each arm's best learning rate before measuring quality."""

"""The results of verdicts and ablations. `to_json` gives what `--json` prints."""

from typing import Literal

from pydantic import JsonValue

from workbench_core.spec.protocol.base import Model

Direction = Literal["better", "worse", "unclear"]


class _Result(Model):
    def to_json(self) -> dict[str, JsonValue]:
        """Leaves out optional fields that do not apply. `model_validate` reads the result back."""
        return self.model_dump(exclude_defaults=True)


class Interval(_Result):
    """An estimate with its 95% confidence interval. What could not be measured is None."""

    estimate: float | None
    low: float | None
    high: float | None


class Finding(Interval):
    """An interval, and what it says about the new arm compared with the old one."""

    verdict: Direction


class Speed(Finding):
    """The ratio of the new arm's training speed to the old arm's."""

    old: list[float]
    """Samples a second in each timed trial of the old arm."""
    new: list[float]


class Memory(Finding):
    """The ratio of the new arm's peak tensor memory to the old arm's."""

    old: int | None
    """The old arm's peak in bytes. None on a device that does not report it."""
    new: int | None


class Quality(Finding):
    """The new arm's score minus the old arm's. A quick verdict has no `old`, `new` or `failed`."""

    old: list[float] | None = None
    """The old arm's score on each seed that both arms finished."""
    new: list[float] | None = None
    failed: int | None = None
    """The number of runs that failed, counting both arms."""
    metric: str


class WarmUp(_Result):
    """The seconds that each arm takes before its steps are steady, compiling included."""

    old: float
    new: float
    pays_off_at_step: int | None
    """The step by which faster steps have made up for a longer warm-up, if they ever do."""
    total_steps: int


class Verdict(_Result):
    """The answer to "does this change help?"."""

    tried: str
    """The change in words, or the name of the trick."""
    trick: str | None = None
    """Set when the new arm has this trick on and the old arm has it off."""
    speed: Speed
    memory: Memory
    quality: Quality
    warm_up: WarmUp
    notes: list[str]
    """Sentences on what was held equal, and on what the figures leave out."""
    runs: str | None
    """The folder of the whole runs. A quick verdict has none."""


class Unanswered(_Result):
    """The row of an ablation for a trick with an arm that cannot train. Its findings are empty."""

    tried: str
    trick: str
    speed: Finding
    memory: Finding
    quality: Quality
    notes: list[str]
    runs: None
    error: str


AblationRow = Verdict | Unanswered

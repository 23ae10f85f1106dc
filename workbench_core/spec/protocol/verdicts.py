"""The results of verdicts and ablations. `to_json` gives what `--json` prints."""

from typing import ClassVar, Literal

from pydantic import JsonValue

from workbench_core.spec.protocol.base import Model

Direction = Literal["better", "worse", "same", "unclear"]
"""Only peak memory can be the `same`: exactly in a verdict, and within 2% for two commands."""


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
    """Samples a second in each timed trial of the old arm. Empty if speed was left out.

    For two commands, it is whole runs a second on each seed.
    """
    new: list[float]


class Memory(Finding):
    """The ratio of the new arm's peak memory to the old arm's: of tensors, or a command's RAM."""

    old: int | None
    """The old arm's peak in bytes. None on a device that does not report it."""
    new: int | None


class Limit(_Result):
    """Which source of noise makes an interval as wide as it is, and what would settle it."""

    by: Literal["seeds", "samples"]
    more_seeds: int | None = None
    """How many more seeds would settle it. None if it is settled, or if no number would."""
    more_samples: int | None = None
    """The same for validation samples."""


class Quality(Finding):
    """The new arm's score minus the old arm's. Without whole runs it has only a `metric`."""

    old: list[float] | None = None
    """The old arm's score in each pair of runs that both arms finished."""
    new: list[float] | None = None
    failed: int | None = None
    """The number of runs that failed, counting both arms."""
    metric: str
    higher_is_better: bool | None = None
    old_score: Interval | None = None
    """The old arm's own score, with an interval that is not corrected for `comparisons`."""
    new_score: Interval | None = None
    seeds: list[int] | None = None
    """The seed of each pair in `old` and `new`. With folds, each fold has a seed of its own."""
    new_seeds: list[int] | None = None
    """The new arm's seeds, only where the seed is what was tried."""
    samples: int | None = None
    """The number of different samples that were scored."""
    split_per_seed: bool | None = None
    """Whether each seed drew a validation split of its own."""
    same_samples: bool | None = None
    """Whether both arms of each pair were scored on the same samples."""
    groups: int | None = None
    """The number of groups that those samples form, if the split is grouped."""
    held_back: bool | None = None
    """Whether only the half of the validation samples that chose nothing was scored."""
    folds: int | None = None
    """The number of folds, if the arms were cross-validated."""
    limit: Limit | None = None
    comparisons: int | None = None
    """The number of rows that share the 5% chance of a false verdict."""
    look: int | None = None
    """1 at first, and one more each time that seeds were added."""
    rates: tuple[float, float] | None = None
    """The old and the new arm's learning rates, if they were tuned."""


class WarmUp(_Result):
    """The seconds that each arm takes before its steps are steady, compiling included.

    All of its figures are None if speed was left out.
    """

    old: float | None
    new: float | None
    pays_off_at_step: int | None
    """The step by which faster steps have made up for a longer warm-up, if they ever do."""
    total_steps: int | None


class RunToTarget(_Result):
    """One run's validation score against its training time. A run that failed has no points."""

    seconds: list[float]
    scores: list[float]
    best: float | None
    """The best score that the run held, which a single lucky validation does not raise."""
    from_start: bool
    """Whether it held the target from its first step."""


class TimeToTarget(Finding):
    """The ratio of the new arm's training time to the old arm's, until each reaches a score.

    If on some seed only one arm reaches it, there is no estimate. The interval may be open: `low`
    is 0 if the old arm may never get there, and `high` is None if the new arm may not.
    """

    target: float
    metric: str
    old: list[float | None]
    """The old arm's seconds on each seed. None where it never reached the target."""
    new: list[float | None]
    old_runs: list[RunToTarget]
    new_runs: list[RunToTarget]
    timed_apart: bool = False
    """Whether the arms did not take turns, because one arm's runs had been timed already."""

    @property
    def pairs_from_start(self) -> int:
        """The number of seeds on which both arms met the target from their first step."""
        pairs = zip(self.old_runs, self.new_runs, strict=True)
        return sum(old.from_start and new.from_start for old, new in pairs)


class EqualTime(_Result):
    """How both arms were given the same seconds of training."""

    TOLERANCE: ClassVar[float] = 0.1
    """Times count as equal if they differ by no more than this share."""

    old_steps: int
    new_steps: int
    old_seconds: float | None
    """The mean seconds that the old arm's whole runs took. None if they all failed."""
    new_seconds: float | None
    ended_early: bool = False
    """Whether a trick ended some of the new arm's runs before `new_steps`."""
    timed_apart: bool = False

    @property
    def ratio(self) -> float | None:
        """The new arm's seconds over the old arm's. None if all of an arm's runs failed."""
        if self.old_seconds is None or self.new_seconds is None:
            return None
        return self.new_seconds / self.old_seconds

    @property
    def is_equal(self) -> bool:
        return self.ratio is not None and abs(self.ratio - 1) <= self.TOLERANCE


class CommandRuns(_Result):
    """What one of two judged commands took and scored, on the seeds 0, 1 and so on."""

    seconds: list[float]
    peak_bytes: list[int]
    scores: list[float | None]
    """None where the command reported NaN or infinity."""


class JudgedCommands(_Result):
    """The runs behind a verdict on two commands, which are its `tried` and its `instead_of`."""

    old: CommandRuns
    new: CommandRuns
    metric: str
    """The score's name, as the commands report it."""


class Verdict(_Result):
    """The answer to "does this change help?"."""

    tried: str
    """The change in words, or the name of the trick."""
    trick: str | None = None
    """Set when the new arm has this trick on and the old arm has it off."""
    instead_of: str | None = None
    """For any other change, the old arm's values in words, unless they are too long to read."""
    on_top_of: list[str] | None = None
    """In a cumulative ablation, the tricks that earlier rows added. Both arms have them."""
    same_run: bool = False
    """Whether the change leaves training as it is, so that one arm's runs stand for both."""
    speed: Speed
    memory: Memory
    quality: Quality
    warm_up: WarmUp
    time_to_target: TimeToTarget | None = None
    equal_time: EqualTime | None = None
    commands: JudgedCommands | None = None
    """Set when the arms are two commands of the user's own."""
    notes: list[str]
    """Sentences on what was held equal, and on what the figures leave out."""
    runs: str | None
    """The folder of the whole runs. A quick verdict has none."""
    reused: int
    """The number of whole runs that did not have to be trained again."""
    study: str | None = None
    """The id of the saved study."""
    comparisons: int = 1
    """The number of rows that the intervals are corrected for."""
    device: str | None = None
    """What the arms trained on, in words."""


class Unanswered(_Result):
    """The row of an ablation for a trick with an arm that cannot train. Its findings are empty."""

    tried: str
    trick: str
    on_top_of: list[str] | None = None
    speed: Finding
    memory: Finding
    quality: Quality
    notes: list[str]
    runs: None
    error: str

    def to_json(self) -> dict[str, JsonValue]:
        return super().to_json() | {"reused": 0}


AblationRow = Verdict | Unanswered

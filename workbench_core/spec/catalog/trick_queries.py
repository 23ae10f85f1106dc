"""Questions that shared code asks about the tricks that are on, without naming any of them."""

from collections.abc import Container, Mapping

from pydantic import JsonValue

from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.trick_entry import TrickEntry
from workbench_core.spec.catalog.trick_options import Accumulation, Ddp, Freeze, LrFinder, Schedule
from workbench_core.spec.catalog.trick_results import TrickStatuses
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.catalog.tricks import TRICKS

TricksOn = Mapping[str, Options]
"""The options of each trick that is on, as in `Experiment.tricks`."""


def tricks_with(trait: Trait, among: Container[str] = TRICKS) -> list[TrickEntry]:
    """The tricks that have the trait, in the order they are applied."""
    return [entry for entry in TRICKS if trait in entry.traits and entry.is_among(among)]


def has_trait(tricks: Container[str], trait: Trait) -> bool:
    """Whether any of the named tricks has the trait."""
    return bool(tricks_with(trait, tricks))


def trick_for(trait: Trait) -> TrickEntry:
    """The trick to switch on in order to get that trait."""
    return tricks_with(trait)[0]


def rank_options(tricks: TricksOn) -> Ddp | None:
    """How to start the run's processes, or None if it trains in a single process."""
    return next((options for options in tricks.values() if isinstance(options, Ddp)), None)


def micro_batches(tricks: TricksOn) -> int:
    """How many batches each rank adds up into one optimizer step."""
    for options in tricks.values():
        if isinstance(options, Accumulation):
            return options.steps
    return 1


def micro_batch_values(count: int) -> dict[str, JsonValue]:
    """The experiment keys that split each step into `count` micro-batches."""
    key = trick_for(Trait.SPLITS_STEP).key
    return {key: {"steps": count}} if count > 1 else {key: False}


def replaces_learning_rate(tricks: TricksOn) -> bool:
    """Whether a trick chooses the learning rate, so that `train.lr` has no say."""
    return any(isinstance(options, LrFinder) and options.use for options in tricks.values())


def follows_validation(entry: TrickEntry, options: Options) -> bool:
    """Whether the trick, with those options, acts on what validation finds."""
    if isinstance(options, Schedule):
        return options.kind == "plateau"
    return Trait.FOLLOWS_VALIDATION in entry.traits


def peak_memory_values(tricks: TricksOn) -> dict[str, JsonValue]:
    """The experiment keys that make the first steps take as much memory as any later step.

    Whatever happens every so many steps then happens in each, and layers thaw at once.
    """
    values: dict[str, JsonValue] = {
        entry.key: False for entry in tricks_with(Trait.TRAINS_BEFORE_RUN)
    }
    for name, options in tricks.items():
        if isinstance(getattr(options, "every", None), int):
            values[f"tricks.{name}.every"] = 1
        if isinstance(options, Freeze) and options.thaw:
            values[f"tricks.{name}.thaw"] = dict.fromkeys(options.thaw, 1)
    return values


def run_options() -> list[tuple[str, str]]:
    """The trick and the option, for each option that names the file of an earlier run."""
    return [
        (entry.name, name)
        for entry in TRICKS
        for name, spec in entry.options.specs().items()
        if spec.editor == "run"
    ]


def speed_switches() -> list[TrickEntry]:
    """The tricks that the tuner tries for speed, in the order to try them."""
    switches = [entry for entry in TRICKS if entry.tuning_order]
    return sorted(switches, key=lambda entry: entry.tuning_order)


def memory_switches() -> list[TrickEntry]:
    """The tricks that save memory by being on. Those that leave the result alone come first."""
    switches = [entry for entry in TRICKS if entry.memory_remedy]
    return sorted(switches, key=lambda entry: Trait.LOWERS_PRECISION in entry.traits)


def kept_step(statuses: TrickStatuses) -> int | None:
    """The step whose weights the run kept, or None if it kept those of its last step."""
    for entry in tricks_with(Trait.PICKS_KEPT_WEIGHTS, statuses):
        step = statuses[entry.name]["evidence"].get("best_step")
        if isinstance(step, int) and step > 0:
            return step
    return None


def tricks_that_gave_up(statuses: TrickStatuses) -> dict[str, str]:
    """The tricks that failed during a run, each with the reason."""
    reasons = {}
    for entry in tricks_with(Trait.MAY_GIVE_UP, statuses):
        evidence = statuses[entry.name]["evidence"]
        if "reason" in evidence:
            reasons[entry.name] = str(evidence["reason"])
    return reasons

"""The rows of an ablation: each trick taken away in turn, or the tricks added one at a time."""

from collections.abc import Sequence
from itertools import pairwise

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.trick_entry import Group
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts.arms import (
    Arms,
    Comparison,
    arms_for_change,
    comparison_of_trick,
)

# Memory comes early because later steps may not fit without it, and speed makes them cheaper.
_GROUP_ORDER: tuple[Group, ...] = (
    "Reproducibility",
    "Memory",
    "Speed",
    "Optimisation",
    "Your own",
    "Debugging",
)


def ablation_comparisons(
    runner: TrialRunner, experiment: Experiment, settings: VerdictSettings
) -> list[Comparison]:
    """One comparison for each trick that is on. Its new arm has the trick, and its old arm not."""
    if not experiment.tricks:
        raise InputError("No trick is on, so there is none to take away. Switch some on.", "tricks")
    if settings.cumulative:
        return _steps(runner, experiment, cumulative_order(experiment, settings.order))
    return [comparison_of_trick(runner, experiment, name) for name in experiment.tricks]


def cumulative_order(experiment: Experiment, first: Sequence[str] = ()) -> list[str]:
    """The tricks in `first`, and then the others by group, in the order that they are applied."""
    for name in first:
        if name not in experiment.tricks:
            hint = suggest(name, experiment.tricks)
            raise InputError(f"--order names '{name}', which is not a trick that is on. {hint}")
        if first.count(name) > 1:
            raise InputError(f"--order names '{name}' more than once. Name each trick once.")
    others = [name for name in experiment.tricks if name not in first]
    others.sort(key=lambda name: _GROUP_ORDER.index(experiment.catalog.get(name).group))
    return [*first, *others]


def _steps(runner: TrialRunner, experiment: Experiment, order: list[str]) -> list[Comparison]:
    """Each step's new arm is the next step's old arm, and the last is the experiment itself."""
    levels = [
        arms_for_change(runner, experiment, {f"tricks.{name}": False for name in order[count:]})
        for count in range(len(order) + 1)
    ]
    steps = []
    for count, (below, above) in enumerate(pairwise(levels)):
        notes = tuple(note for note in below.notes if note not in above.notes)
        name = order[count]
        arms = Arms(below.new, above.new, notes)
        steps.append(Comparison(arms, name, trick=name, on_top_of=order[:count]))
    return steps

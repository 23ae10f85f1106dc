"""Reads a round from its table, and refuses one whose claims or knob could not work."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.errors import InputError
from workbench_core.lessons.lesson_options import (
    SIDES,
    Check,
    Knob,
    Recording,
    RoundOptions,
)
from workbench_core.lessons.measures import LAYER_MEASURES, measure
from workbench_core.lessons.rounds import Arm, Round
from workbench_core.spec.catalog.demonstrations import DEMONSTRATIONS
from workbench_core.spec.catalog.lesson_views import LESSON_VIEWS
from workbench_core.spec.catalog.options import as_table
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.changes import dotted
from workbench_core.spec.experiment.experiment import Experiment

_MOST_CHECKS = 32
_MOST_KNOB_VALUES = 16


def parse_round(table: Mapping[str, object], base: Experiment, folder: Path | None) -> Round:
    if "set" in table:
        base = _with_set(base, table, folder)
    options = RoundOptions.parse(without_keys(table, "set", "checks", "knob", *SIDES), "")
    if options.demonstration:
        demonstration = DEMONSTRATIONS.get(options.demonstration)
        options = options.model_copy(update={"measure": demonstration.measure})
    a, b = (_parse_arm(as_table(table.get(side, {}), side), side, base, folder) for side in SIDES)
    checks = table.get("checks", [])
    if not isinstance(checks, list):
        raise InputError("'checks' must be a list of tables. Put square brackets around it.")
    if len(checks) > _MOST_CHECKS:
        raise InputError(f"A round takes at most {_MOST_CHECKS} checks. Remove some.")
    knob = Knob.parse(table["knob"], "knob") if "knob" in table else None
    round = Round(options, (a, b), tuple(Check.parse(each, "checks") for each in checks), knob)
    _check_round(round)
    return round


def _check_round(round: Round) -> None:
    options = round.options
    for name in round.measures:
        view = measure(name).view  # This refuses an unknown name.
        if view and options.view != view:
            raise InputError(f"The measure '{name}' is taken by a view. Set view = \"{view}\".")
    for check in round.checks:
        _check_claim(check, round)
    if round.knob is not None:
        _check_knob(round.knob, round)
    if options.view_options and not options.view:
        raise InputError("view_options needs a view. Name one, or remove the options.")
    if options.view:
        LESSON_VIEWS.get(options.view).options.parse(options.view_options, "view_options")
    if options.expect not in ("unknown", *round.choices):
        raise InputError(f"For this measure, expect must be one of: {', '.join(round.choices)}.")
    if options.show == "histograms" or set(round.measures) & set(LAYER_MEASURES):
        recorded = all(
            has_trait(arm.experiment.tricks, Trait.RECORDS_HISTOGRAMS) for arm in round.arms
        )
        if not options.layer or not recorded:
            raise InputError(
                "This round needs one layer's histograms. Name a layer, and switch the histograms "
                "trick on in both arms."
            )


def _check_claim(check: Check, round: Round) -> None:
    subject = f"The check of '{check.measure}'"
    if check.above is None and check.below is None:
        raise InputError(f"{subject} could never fail. Give it 'above', 'below' or both.")
    if check.above is not None and check.below is not None and check.above >= check.below:
        raise InputError(f"{subject} could never hold. Make 'above' less than 'below'.")
    if check.measure == "weights" and check.of != "a":
        raise InputError(f"{subject} is about one figure for both arms. Remove its 'of'.")
    if round.options.demonstration and check.measure != round.options.measure:
        raise InputError(
            f"{subject} needs a race. This demonstration measures only '{round.options.measure}'."
        )


def _check_knob(knob: Knob, round: Round) -> None:
    if not knob.key:
        raise InputError("The knob needs a key, such as 'train.lr'.", "knob.key")
    if not 2 <= len(knob.values) <= _MOST_KNOB_VALUES:
        raise InputError(f"The knob needs from 2 to {_MOST_KNOB_VALUES} values.", "knob.values")
    if knob.names and len(knob.names) != len(knob.values):
        raise InputError(
            f"The knob has {len(knob.values)} values and {len(knob.names)} names. Give one name "
            "for each value, or none.",
            "knob.names",
        )
    if round.options.demonstration and (knob.key != "train.lr" or not knob.changes(1)):
        raise InputError("A demonstration's knob can only change 'train.lr' of arm b.", "knob.key")
    for index, value in enumerate(knob.values):
        shown = repr(value)[:80]
        if value in knob.values[:index]:
            raise InputError(f"The knob has the value {shown} twice. Remove one.", "knob.values")
        for side, arm in enumerate(round.arms):
            if knob.changes(side):
                try:
                    _check_setting(arm.experiment, knob.setting(index))
                except InputError as error:
                    message = f"The knob cannot set {knob.key} to {shown}. {error}"
                    raise InputError(message, "knob.values") from None


def _check_setting(experiment: Experiment, values: Mapping[str, Any]) -> None:
    """Only the arms' files are trusted and packed, and only the arms' paths follow them."""
    turned = experiment.with_values(values)
    if _paths_in(values) or _paths_in(turned.to_table()) - _paths_in(experiment.to_table()):
        raise InputError("A knob cannot name a file. Make that comparison a round of its own.")


def _paths_in(tree: object) -> set[str]:
    """An experiment's table has absolute paths for the user's files, and for nothing else."""
    if isinstance(tree, Mapping):
        return _paths_in(list(tree.values()))
    if isinstance(tree, list):
        return {path for each in tree for path in _paths_in(each)}
    return {tree} if isinstance(tree, str) and Path(tree).is_absolute() else set()


def _parse_arm(
    table: Mapping[str, object], side: str, base: Experiment, folder: Path | None
) -> Arm:
    name = table.get("name", side.upper())
    if not isinstance(name, str) or without_keys(table, "name", "set", "recorded"):
        raise InputError(
            f"The arm '{side}' takes only the text 'name' and the tables 'set' and 'recorded'."
        )
    recorded = None
    if "recorded" in table:
        recorded = Recording.parse(table["recorded"], f"{side}.recorded")
        if not len(recorded.steps) == len(recorded.seconds) == len(recorded.losses):
            raise InputError(
                f"The lists of {side}.recorded differ in length. Attach the run again."
            )
    return Arm(name, _with_set(base, table, folder), recorded)


def _with_set(base: Experiment, table: Mapping[str, object], folder: Path | None) -> Experiment:
    """Applies the `set` table of a round or an arm."""
    return base.with_values(dotted(as_table(table.get("set", {}), "set")), folder)


def without_keys(table: Mapping[str, object], *keys: str) -> dict[str, object]:
    return {key: value for key, value in table.items() if key not in keys}

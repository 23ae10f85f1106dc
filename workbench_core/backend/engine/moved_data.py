"""Finds the data that a run trained on, wherever it now is, by its fingerprint."""

from collections.abc import Callable, Sequence
from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.errors import InputError
from workbench_core.spec.experiment import live
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.store.places import DATA_KEY, Facts, Places

_ADVICE = "Name the place of its data with --data, or try again in the window, which asks for it."


def with_data_found(
    facts: Facts, run: Path, data: Sequence[Path], open_data: Callable[[Experiment], SplitDataset]
) -> Facts:
    """The run's facts, with the paths at which its data and Python files are today.

    `data` are places that the user has named. Data at a new place must have the run's
    fingerprint. Data at its old place is left for the caller to check, who lists it anyway.
    """
    live.require(facts.get("live", {}))
    places = Places(facts, run, data)
    if places.missing:
        raise InputError(
            f"This run's data is no longer at {places.missing[0]}, nor beside the run. {_ADVICE}",
            DATA_KEY,
        )
    choices = places.data_moves()
    may_have_stayed = {} in choices and not data
    refusals = []
    for moves in choices:
        if may_have_stayed and not moves and moves is choices[-1]:
            break
        moved = places.facts(moves, reads_data=True)
        where = ", ".join(moves.values() or places.sources)
        try:
            dataset = open_data(experiment_of(moved, pinned=True))
        except InputError as error:
            refusals.append(f"{where} cannot be read as this run's data. {error}")
            continue
        if dataset.fingerprint == facts["environment"]["data_fingerprint"]:
            return moved
        refusals.append(
            f"{where} is not the data that this run trained on, or has changed since. {_ADVICE}"
        )
    if may_have_stayed:
        return places.facts({}, reads_data=True)
    same_place = "Two of this run's sources were given the same place. Name one for each."
    raise InputError(next(iter(refusals), same_place), DATA_KEY)

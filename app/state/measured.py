"""Relates saved studies to the experiment in the forms."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from workbench_core.spec.experiment.changes import differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts.wording import describe_briefly


class TrickVerdict(NamedTuple):
    """The row of a saved study that says whether a trick helps."""

    study: Study
    row: int

    def describe(self) -> str:
        row = self.study.rows[self.row]
        arm = "With it" if row.trick else "Without it"
        return f"{arm}: {describe_briefly(row).rstrip('.')}."


def keys_changed_since(study: Study, experiment: Experiment) -> list[str]:
    """The keys in which `experiment` differs from the one measured. Its name does not count."""
    if study.question.commands:
        return []
    measured = study.question.experiment
    keys = differences(measured, experiment) | differences(experiment, measured)
    return [key for key in keys if key != "name"]


def trick_verdicts(studies: Iterable[Study], experiment: Experiment) -> dict[str, TrickVerdict]:
    """For each trick, the first of the studies that measured it on this experiment.

    The trick's own toggle may stand either way, since the study measured both.
    """
    found: dict[str, TrickVerdict] = {}
    for study in studies:
        measured = study.question.experiment
        # This runs on each edit, for every study, so the cheap comparison comes first.
        if replace(measured, name=experiment.name, tricks=experiment.tricks) != experiment:
            continue
        changed = set(keys_changed_since(study, experiment))
        for row, trick in _rows_on_tricks(study):
            if changed <= {f"tricks.{trick}"} and _has_measured_options(study, trick, experiment):
                found.setdefault(trick, TrickVerdict(study, row))
    return found


def _rows_on_tricks(study: Study) -> Iterator[tuple[int, str]]:
    question = study.question
    if question.commands:
        return
    if question.settings.cumulative:  # Its rows lack the tricks that later rows add.
        return
    for index, row in enumerate(study.rows):
        if row.trick:
            yield index, row.trick
    for trick in question.experiment.tricks:
        if question.tried == {f"tricks.{trick}": False}:
            yield 0, trick


def _has_measured_options(study: Study, trick: str, experiment: Experiment) -> bool:
    """A verdict on `mixup` with one alpha says nothing about another."""
    if trick not in experiment.tricks:
        return True
    measured = study.question.experiment
    if trick not in measured.tricks:
        measured = measured.with_values({f"tricks.{trick}": True})
    return measured.tricks[trick].to_table() == experiment.tricks[trick].to_table()

"""The result of `tally`."""

from typing import TYPE_CHECKING

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.errors import InputError
from workbench_core.lessons.tally import counts, tables, wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Tally(Result):
    """A class's guesses and results. Its table has a row for each round of each student."""

    def __init__(self, found: counts.Tally, hide_names: bool) -> None:
        self._found = found
        self._hide_names = hide_names

    def to_json(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return tables.tally_json(self._found, self._hide_names)

    def table(self) -> Table:
        return tables.answers_table(self._found, self._hide_names)

    def _draw(self) -> "Figure":
        raise InputError("A tally has no figure. Save it as .csv or .tex.")

    def _sentences(self) -> list[str]:
        rounds = [
            f"{lesson.label}, round {round.number}: {wording.describe_round(round)}"
            for lesson in self._found.lessons
            for round in lesson.rounds
        ]
        notes = wording.notes_on(self._found, self._hide_names)
        return [wording.describe_folder(self._found), *rounds, *notes, wording.LIMITS]

    def _repr_html_(self) -> str:
        headline, *rest = self._sentences()
        return notebook.block(notebook.headline(headline), notebook.paragraphs(rest))

"""The result of `reproduce`."""

from typing import TYPE_CHECKING

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.errors import InputError
from workbench_core.studies.reproduction import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Reproduction(Result, Comparison):
    """Our scores beside the published ones. `models` has `ours` and `published` for each model."""

    def table(self) -> Table:
        rows = [[each.model, each.parameters, each.ours, each.published] for each in self.models]
        return [["model", "parameters", "ours", "published"], *rows]

    def _draw(self) -> "Figure":
        raise InputError("A reproduction has no figure. Save its table, as .csv or .tex.")

    def _sentences(self) -> list[str]:
        scores = "; ".join(
            f"{model} {ours} (published: {published})" for model, _, ours, published in self.rows()
        )
        return [f"{self.heading}: {scores}.", *self.notes()]

    def _repr_html_(self) -> str:
        headline, *notes = self._sentences()
        return notebook.block(notebook.headline(headline), notebook.paragraphs(notes))

"""The result of `predict`."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.predicted_arrays import PredictedArrays
from workbench_core.store.image_folder import ImageFolder
from workbench_core.store.tables import save_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ROWS = 10


class Predictions(Result):
    """What a model predicts for new samples: an array for each column of `trickbench predict`.

    `predictions["label"]` and `predictions.label` are the same array. It has an entry for each
    sample, except that a detector's has one for each object that it found.
    """

    def __init__(self, reply: PredictedArrays, arrays: Mapping[str, np.ndarray]) -> None:
        self._previews = reply.previews
        self.count: int = reply.count
        """The number of samples."""
        self.sample: np.ndarray = arrays["sample"]
        """For each entry of a column, the number of its sample, from 0."""
        self.columns: dict[str, np.ndarray] = {}
        """`path`, which names the sample, and then the task's own columns."""
        for number, name in enumerate(reply.columns):
            if name in reply.image_columns:
                images = [arrays[f"{number}/{row}"] for row in range(len(self.sample))]
                self.columns[name] = _stacked(images)
            else:
                self.columns[name] = arrays[str(number)]
        self.classes: list[str] = reply.classes
        self.probabilities: np.ndarray | None = arrays.get("probabilities")
        """For a classifier: a row for each sample, and a column for each of `classes`."""
        self.problems: list[SampleProblem] = reply.problems
        """The files or lines that were left out, because they could not be read."""
        self.warnings: list[str] = reply.warnings
        """How the samples differ from those that the model was trained on."""
        self.summary: str = f"Predictions for {counted(self.count, 'sample')}."

    def __len__(self) -> int:
        return len(self.sample)

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self.columns:
            hint = suggest(str(column), self.columns)
            raise InputError(f"These predictions have no column '{column}'. {hint}")
        return self.columns[column]

    def __getattr__(self, column: str) -> np.ndarray:
        columns = vars(self).get("columns", {})
        if column not in columns:
            hint = suggest(column, columns)
            raise AttributeError(f"These predictions have no column '{column}'. {hint}")
        return columns[column]

    def table(self) -> Table:
        return self._rows(len(self))

    def _rows(self, count: int) -> Table:
        """An image stays an array, and any other cell becomes a Python value."""
        columns = [
            list(values[:count]) if values.ndim > 1 else values[:count].tolist()
            for values in self.columns.values()
        ]
        return [list(self.columns), *zip(*columns, strict=True)]

    def _save_table(self, path: Path) -> None:
        """Images go into a new folder beside the table, which names their files."""
        from PIL import Image

        with ExitStack() as stack:
            images = ImageFolder(path, stack)

            def saved(cell: object) -> object:
                return images.save(Image.fromarray(cell)) if isinstance(cell, np.ndarray) else cell

            save_table(path, [[saved(cell) for cell in row] for row in self.table()])

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures.predictions import predictions_figure

        if not self._previews:
            raise InputError("These samples have no pictures. Ask for a table.")
        return predictions_figure(self._previews)

    def _sentences(self) -> list[str]:
        sentences = [f"{self.summary} The columns are: {', '.join(self.columns)}.", *self.warnings]
        if self.problems:
            sentences.append(describe_problems(self.problems))
        return sentences

    def _repr_html_(self) -> str:
        rows = [[_shown(cell) for cell in row] for row in self._rows(_SHOWN_ROWS)]
        remarks = self._sentences()[1:]
        if len(self) > _SHOWN_ROWS:
            remarks.insert(0, f"These are the first {_SHOWN_ROWS} of {len(self):,} rows.")
        return notebook.block(
            notebook.headline(self.summary),
            notebook.picture(self._draw(), "The first samples") if self._previews else "",
            notebook.table(rows),
            notebook.paragraphs(remarks),
        )


def describe_problems(problems: list[SampleProblem]) -> str:
    first = problems[0]
    return (
        f"Left out {counted(len(problems), 'sample')}, which `problems` lists. The first is "
        f"{first.path}: {first.reason}."
    )


def _stacked(images: list[np.ndarray]) -> np.ndarray:
    """One array if the images have one shape, and otherwise an array of arrays."""
    if len({image.shape for image in images}) == 1:
        return np.stack(images)
    return np.fromiter(images, object, len(images))


def _shown(cell: object) -> object:
    if isinstance(cell, np.ndarray):
        return f"{'×'.join(map(str, cell.shape))} {cell.dtype}"
    return cell

"""Reads the `parameters` table: each weight tensor's histogram, gradient and update, by probe."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench_core.store.contents import Table

PARAMETERS = "parameters"
"""The table's name. A probe adds a row for each parameter, in the model's order."""
_FIGURES = ("total", "norm", "gradient", "update", "low", "high")


@dataclass(frozen=True)
class LayerSizes:
    """Each array has a row for each probe, and a column for each layer.

    A value is NaN where no optimizer updated the layer, because it is frozen or the step was
    skipped.
    """

    steps: np.ndarray
    layers: list[str]
    gradient: np.ndarray
    """The norm of the gradient of all the layer's parameters."""
    update: np.ndarray
    """The norm of the step's change, over the norm that the trained weights had before it."""


class ParameterProbes:
    """The probes in a `parameters` table that list the same parameters as its latest one."""

    def __init__(self, table: Table, most: int | None = None) -> None:
        """With `most`, only that many evenly spaced probes are read, with the first and last."""
        self._table = table
        steps = table["step"]
        starts = np.r_[0, np.flatnonzero(np.diff(steps)) + 1]
        lengths = np.diff(np.r_[starts, len(steps)])
        starts = starts[lengths == lengths[-1]]
        if most is not None and len(starts) > most:
            starts = starts[np.linspace(0, len(starts) - 1, most).round().astype(int)]
        rows = starts[:, None] + np.arange(lengths[-1])
        names = table["name"][rows]
        self._rows = rows[(names == names[-1]).all(axis=1)]
        self.steps: np.ndarray = steps[self._rows[:, 0]]
        self.names = _decoded(names[-1])
        self.layers = _decoded(table["layer"][rows[-1]])
        """The layer of each of the `names`."""

    def of_parameter(self, name: str) -> Table:
        """That parameter's rows, which can be drawn like those of any other histogram."""
        rows = self._rows[:, self.names.index(name)]
        table = Table()
        table.append({key: column[rows] for key, column in self._table.columns().items()})
        return table

    def layer_sizes(self) -> LayerSizes:
        columns = {layer: index for index, layer in enumerate(dict.fromkeys(self.layers))}
        column_of_parameter = np.array([columns[layer] for layer in self.layers])
        gradient, update, norm = (
            self._table[key][self._rows] for key in ("gradient", "update", "norm")
        )

        def joined(norms: np.ndarray) -> np.ndarray:
            """The norm of each layer, from those of its parameters that were measured."""
            squares = np.zeros((len(columns), len(norms)))
            counts = np.zeros_like(squares)
            np.add.at(squares, column_of_parameter, np.where(np.isnan(norms), 0, norms**2).T)
            np.add.at(counts, column_of_parameter, ~np.isnan(norms).T)
            return np.where(counts > 0, np.sqrt(squares), np.nan).T

        with np.errstate(all="ignore"):
            ratio = joined(update) / joined(np.where(np.isnan(update), np.nan, norm))
            return LayerSizes(self.steps, list(columns), joined(gradient), ratio)


def parameter_rows(table: Table) -> Iterator[list[object]]:
    """A header, and then each row of the table, with None for what was not measured."""
    bins = [f"bin_{number}" for number in range(1, table["counts"].shape[1] + 1)]
    yield ["step", "name", "layer", *_FIGURES, *bins]
    names, layers = _decoded(table["name"]), _decoded(table["layer"])
    for row, step in enumerate(table["step"].tolist()):
        figures = [table[key][row].item() for key in _FIGURES]
        measured = [None if math.isnan(figure) else figure for figure in figures]
        yield [step, names[row], layers[row], *measured, *table["counts"][row].tolist()]


def _decoded(texts: np.ndarray) -> list[str]:
    return [text.decode("utf-8", "replace") for text in texts]

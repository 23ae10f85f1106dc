"""Reads what the histograms trick recorded, layer by layer, for the views and the measures."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench_core.store.contents import RunContents, Table
from workbench_core.store.parameters import PARAMETERS, ParameterProbes

Moment = Literal["start", "end"]
"""The first probe of a run, before any update, or its latest one."""
_ROW = {"start": 0, "end": -1}


@dataclass(frozen=True)
class Stage:
    """What a textbook calls a layer: its weights, and all that runs before the next weights."""

    modules: list[str]
    """The first one has the weights. Normalisation, activations and additions follow it."""
    units: int | None
    """How many units or channels it has, if the records tell."""


def stages_of(run: RunContents) -> list[Stage]:
    """The run's stages, from the input to the output. There are none before the first step."""
    if PARAMETERS not in run.tables:
        return []
    probes = ParameterProbes(run.tables[PARAMETERS])
    totals = run.tables[PARAMETERS]["total"][-len(probes.names) :]
    sizes = dict(zip(probes.names, totals.tolist(), strict=True))
    stages: list[Stage] = []
    values_before = 0
    for name in run.facts.get("layers", ()):
        values = outputs_of(run, name)["total"][0]
        weights, biases = sizes.get(f"{name}.weight"), sizes.get(f"{name}.bias")
        only_rescales = weights == biases and values == values_before
        if weights and not only_rescales:
            stages.append(Stage([name], biases))
        elif stages:
            stages[-1] = Stage([*stages[-1].modules, name], stages[-1].units or biases)
        values_before = values
    return stages


def outputs_of(run: RunContents, layer: str) -> Table:
    """The histograms of a layer's outputs, with a row for each probe."""
    return run.tables[f"histograms/activations/{layer}"]


def typical_gradient(run: RunContents, layer: str, moment: Moment = "start") -> float:
    """The root mean square of the gradient of a layer's weights. It is NaN if they are frozen."""
    probes = ParameterProbes(run.tables[PARAMETERS])
    if f"{layer}.weight" not in probes.names:
        raise KeyError(layer)
    rows = probes.of_parameter(f"{layer}.weight")
    return float(rows["gradient"][_ROW[moment]] / np.sqrt(rows["total"][0]))


def typical_output(run: RunContents, layer: str, moment: Moment = "start") -> float:
    """The root mean square of a layer's outputs, from their histogram."""
    table, row = outputs_of(run, layer), _ROW[moment]
    if table["nonfinite"][row]:
        return np.inf
    edges, shares = _bins(table, row)
    centres = (edges[:-1] + edges[1:]) / 2
    if edges[0] == 0:  # A ReLU's zeros lie at the edge of the first bin, not at its centre.
        shares[0] = max(shares[0] - table["zero"][row], 0)
    return float(np.sqrt(shares @ centres**2))


def output_quantiles(
    run: RunContents, layer: str, levels: tuple[float, ...], moment: Moment
) -> np.ndarray:
    """The values below which those shares of a layer's outputs lie, to within one bin."""
    table, row = outputs_of(run, layer), _ROW[moment]
    if table["nonfinite"][row]:
        return np.full(len(levels), np.nan)
    edges, shares = _bins(table, row)
    return np.interp(levels, np.r_[0, np.cumsum(shares)], edges)


def _bins(table: Table, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges of one histogram's bins, and the share of the values in each."""
    counts = table["counts"][row]
    edges = np.linspace(table["low"][row], table["high"][row], len(counts) + 1)
    return edges, counts / counts.sum()

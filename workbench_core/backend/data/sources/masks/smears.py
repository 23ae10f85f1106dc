"""Finds the traces that JPEG and resizing leave in masks of class numbers.

Such blur makes numbers that could be classes too, so it cannot be undone, only pointed out.
"""

from typing import NamedTuple

import numpy as np

from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.sources.masks.blur import are_class_numbers
from workbench_core.backend.data.sources.masks.census import on_edges, runs_of
from workbench_core.backend.data.sources.masks.classes import Classes
from workbench_core.backend.data.sources.masks.codes import read_mask
from workbench_core.backend.data.sources.masks.survey import PairReader

_MASKS_MEASURED = 32
_WIDEST_RIM = 2
"""Enlarging four times leaves a rim of this width. A wider one may well be a wall or a ring."""
_FEWEST_RIMS = 16
_JPEG_BLOCK = 8


class _Traces(NamedTuple):
    """What is counted along the rows and columns of masks."""

    edges: int
    on_grid: int
    """The edges that lie between two of JPEG's blocks. By chance, an eighth of them do."""
    jumps: int
    """The edges that skip a number, as from 0 straight to 2."""
    rims: int
    """The short runs between a lower and a higher number, as in 0, 1, 2."""
    peaks: int
    """The pixels of the highest class."""
    peaks_by_edges: int
    """Those of them whose JPEG block reaches the outer edge of the next lower number."""


def describe_smears(classes: Classes, reader: PairReader) -> str | None:
    """Says what suggests that JPEG or resizing has mixed up the class numbers, if anything."""
    if len(classes.codes) < 3 or not are_class_numbers(classes.codes):
        return None
    top = max(classes.codes)
    pairs = [pair for pair, each in classes.surveys.items() if len(each.census.codes) > 1]
    chosen = [pairs[i] for i in evenly_spaced(len(pairs), min(len(pairs), _MASKS_MEASURED))]
    of_each = reader.read(chosen, _count_traces, top)
    if not of_each:
        return None
    traces = _Traces(*map(sum, zip(*of_each.values(), strict=True)))

    census = classes.drawn.census
    below = census.of([top - 1])
    # A class that outlines another has more pixels than that one's edge, and ripples far fewer.
    is_slight = 2 * census.of([top]).total < below.total - below.solid.sum()
    is_blocky = traces.on_grid > 0.2 * traces.edges
    if is_slight and is_blocky and traces.peaks_by_edges > 0.8 * traces.peaks:
        return f"{top} is found only in slivers along the edges of {top - 1}"
    # In CamVid, whose poles and signs are thin, there is one rim to about 70 jumps.
    if traces.rims >= max(0.2 * traces.jumps, 0.05 * traces.edges, _FEWEST_RIMS):
        return "where two numbers meet, there is often a thin rim of a number between them"
    return None


def _count_traces(image: str, mask: str, top: int) -> _Traces:
    numbers = read_mask(mask).codes(by_colour=False)
    edges = on_grid = jumps = rims = 0
    for rows in (numbers, numbers.T):
        codes, places, lengths = runs_of(rows)
        steps = np.diff(codes[places].astype(np.int64))
        columns = np.cumsum(lengths[:-1]) % rows.shape[1]
        steps[columns == 0] = 0  # A new row starts no edge.
        edges += int(np.count_nonzero(steps))
        on_grid += int(np.count_nonzero(steps[columns % _JPEG_BLOCK == 0]))
        jumps += int((np.abs(steps) > 1).sum())
        rims += int(((steps[:-1] * steps[1:] > 0) & (lengths[1:-1] <= _WIDEST_RIM)).sum())
    peaks = _count_by_block(numbers == top)
    has_edge = _count_by_block(on_edges(numbers < top - 1) & (numbers == top - 1)) > 0
    return _Traces(edges, on_grid, jumps, rims, int(peaks.sum()), int(peaks[has_edge].sum()))


def _count_by_block(flags: np.ndarray) -> np.ndarray:
    """How many pixels are set in each of the squares that JPEG compresses on their own."""
    for axis, size in enumerate(flags.shape):
        flags = np.add.reduceat(flags, np.arange(0, size, _JPEG_BLOCK), axis, np.uint8)
    return flags

"""Counts each code's pixels, and how they lie among their neighbours.

That is what tells a class from blur: a class fills regions or draws lines, while blur lies on the
slope between two classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench_core.backend.data.sources.masks.codes import COLOUR, colours_of

_MOST_COLOURS = 512
"""Only the commonest are kept of a mask that has more, as a JPEG does."""
RIPPLE = 24
"""The most levels by which JPEG's ripples make neighbours differ."""
_CHUNK = 2**18
AROUND = np.array([(0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)])
"""The steps to a pixel's neighbours: left and right, up and down, and then the diagonals."""


@dataclass(frozen=True)
class Census:
    """The codes of one mask or of many, in rising order, and some counts for each."""

    codes: np.ndarray
    counts: np.ndarray
    """A row for each of: files, pixels, pixels on edges, sloping, rippled and alone."""

    @property
    def files(self) -> np.ndarray:
        return self.counts[0]

    @property
    def pixels(self) -> np.ndarray:
        return self.counts[1]

    @cached_property
    def total(self) -> int:
        return int(self.pixels.sum())

    @cached_property
    def level(self) -> np.ndarray:
        """The pixels that are not `sloping`."""
        return self.pixels - self.sloping

    @cached_property
    def solid(self) -> np.ndarray:
        """The pixels that equal all four of their neighbours."""
        return self.pixels - self.counts[2]

    @property
    def sloping(self) -> np.ndarray:
        """The pixels whose value lies between those on either side."""
        return self.counts[3]

    @property
    def rippled(self) -> np.ndarray:
        """The pixels that are sloping, or have a neighbour of nearly but not quite their value."""
        return self.counts[4]

    @property
    def alone(self) -> np.ndarray:
        """The pixels that equal none of their eight neighbours."""
        return self.counts[5]

    def where(self, wanted: np.ndarray) -> "Census":
        return Census(self.codes[wanted], self.counts[:, wanted])

    def of(self, codes: Sequence[int]) -> "Census":
        """The part that counts those of `codes` that occur."""
        return self.where(np.isin(self.codes, codes))


def runs_of(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A mask's codes, and for each run of equal pixels, its place among them and its length.

    Sorting the runs is much quicker than sorting the pixels.
    """
    flat = mask.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    codes, places = np.unique(flat[starts], return_inverse=True)
    return codes, places, np.diff(starts, append=len(flat))


def take_census(mask: np.ndarray) -> Census:
    """Counts the codes of one mask. Only the pixels on edges are looked at closely."""
    flat = mask.ravel()
    codes, code_of_run, lengths = runs_of(mask)
    counts = np.zeros((6, len(codes)), np.int32)
    counts[0] = 1
    counts[1] = np.bincount(code_of_run, lengths)
    edges = np.flatnonzero(on_edges(mask))
    for start in range(0, len(edges), _CHUNK):
        pixels = edges[start : start + _CHUNK]
        places = neighbours(mask.shape, pixels, AROUND)
        own, around = flat[pixels], flat[places]
        alone = ((around != own) | (places == pixels)).all(axis=0)
        steps = _steps(own, around[:4])
        sloping = _is_slope(steps)
        sizes = np.abs(steps).max(axis=-1)
        rippled = sloping | ((sizes > 0) & (sizes <= RIPPLE)).any(axis=0)
        which = np.searchsorted(codes, own)
        for row, flags in enumerate([None, sloping, rippled, alone], 2):
            counts[row] += np.bincount(which, flags, len(codes)).astype(np.int32)
    census = Census(codes.astype(np.int32), counts)
    if codes[-1] >= COLOUR and len(codes) > _MOST_COLOURS:
        return census.where(np.sort(np.argsort(-census.pixels, kind="stable")[:_MOST_COLOURS]))
    return census


def add_up(censuses: Sequence[Census]) -> Census:
    """The census of several masks together."""
    codes, which = np.unique(np.concatenate([each.codes for each in censuses]), return_inverse=True)
    counts = np.concatenate([each.counts for each in censuses], axis=1)
    return Census(codes, np.array([np.bincount(which, row) for row in counts], np.int64))


def on_edges(mask: np.ndarray) -> np.ndarray:
    """Whether each pixel differs from any of its four neighbours."""
    edges = np.zeros(mask.shape, bool)
    across, down = mask[:, 1:] != mask[:, :-1], mask[1:] != mask[:-1]
    edges[:, 1:] = across
    edges[:, :-1] |= across
    edges[1:] |= down
    edges[:-1] |= down
    return edges


def on_slopes(mask: np.ndarray) -> np.ndarray:
    """Whether each pixel's value lies between those on either side of it."""
    flat = mask.ravel()
    slopes = np.zeros(mask.size, bool)
    edges = np.flatnonzero(on_edges(mask))
    for start in range(0, len(edges), _CHUNK):
        pixels = edges[start : start + _CHUNK]
        steps = _steps(flat[pixels], flat[neighbours(mask.shape, pixels, AROUND[:4])])
        slopes[pixels] = _is_slope(steps)
    return slopes.reshape(mask.shape)


def neighbours(shape: tuple[int, ...], pixels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Offsets x pixels: the flat indices around some others. They stop at the border."""
    height, width = shape
    rows, columns = np.divmod(pixels, width)
    rows = (rows + offsets[:, :1]).clip(0, height - 1)
    columns = (columns + offsets[:, 1:]).clip(0, width - 1)
    return rows * width + columns


def _steps(own: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Neighbours x pixels x channels: how each neighbour's value differs from the pixel's."""
    if max(own.max(), around.max()) < COLOUR:
        return (around.astype(np.float32) - own)[..., None]
    return colours_of(around) - colours_of(own)


def _is_slope(steps: np.ndarray) -> np.ndarray:
    """Looks along the axis that changes more. A step under an eighth of the other is no slope."""
    sizes = np.abs(steps).max(axis=-1)
    is_across = sizes[0] + sizes[1] >= sizes[2] + sizes[3]
    before, after = np.where(is_across[:, None], steps[:2], steps[2:])
    both = np.where(is_across, sizes[:2], sizes[2:])
    slopes: np.ndarray = ((before * after).sum(axis=-1) < 0) & (8 * both.min(0) >= both.max(0))
    return slopes

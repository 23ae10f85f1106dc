"""Turns a mask's file into the index of each pixel's class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from workbench_core.backend.data.sources.masks.blur import Blur
from workbench_core.backend.data.sources.masks.census import AROUND, neighbours, on_slopes, runs_of
from workbench_core.backend.data.sources.masks.codes import WHITE, colours_of, read_mask

_REACHES = (1, 2, 4, 8)
"""How many pixels away a doubtful pixel looks for its class, in turn."""
_TOLERANCE = 40
"""How far a compressed pixel may be from a known value, and still surely have it."""
_CHUNK = 2**16
_UNSURE = -1


@dataclass(frozen=True)
class Legend:
    """What each code of a dataset's masks means."""

    known: tuple[int, ...]
    """The codes that were drawn, in rising order."""
    labels: tuple[int, ...]
    """The class of each known code, or `IGNORED`."""
    others: int | Literal["nearest", "surroundings"]
    """The label of any other code, or how it is found."""
    by_colour: bool = False
    """Whether a file with a palette is read by its colours."""
    one_is_white: bool = False
    """Whether a mask of only 0 and 1 is read as one of 0 and 255."""
    blur: Blur = "none"
    outlines: tuple[int, ...] = ()
    """The known codes that are no blend even if they lie on a slope."""

    def read(self, path: str) -> np.ndarray:
        """A mask's labels at its own size, in int16. Raises `BadSample`."""
        codes = read_mask(path).codes(self.by_colour)
        if self.one_is_white and codes.max() == 1:
            codes = codes * WHITE
        present, which, lengths = runs_of(codes)

        def spread(of_present: np.ndarray) -> np.ndarray:
            return np.repeat(of_present[which], lengths).reshape(codes.shape)

        if (labels := self.labels_of(present)) is not None:
            return spread(labels)
        nearest, gaps = self._nearest(present)
        if self.others == "nearest" or (self.blur != "none" and len(self.known) == 2):
            return spread(self._labels[nearest])
        is_sure = spread(gaps <= (_TOLERANCE if self.blur == "compressed" else 0))
        if self.blur != "none":
            is_sure &= spread(np.isin(self._known[nearest], self.outlines)) | ~on_slopes(codes)
        return self._labels[self._from_surroundings(codes, spread(nearest), is_sure)]

    def labels_of(self, codes: np.ndarray) -> np.ndarray | None:
        """The labels of one mask's codes, or None if some of them cannot be looked up."""
        places = np.searchsorted(self._known, codes).clip(max=len(self.known) - 1)
        is_known = self._known[places] == codes
        if isinstance(self.others, int):
            return np.where(is_known, self._labels[places], np.int16(self.others))
        return self._labels[places] if is_known.all() else None

    @cached_property
    def _known(self) -> np.ndarray:
        return np.array(self.known, np.int32)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self.labels, np.int16)

    def _nearest(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The place in `known` of the value nearest to each code, and its distance in levels."""
        known, colours = colours_of(self.known), colours_of(codes)
        _, nearest = KDTree(known).query(colours)
        return nearest.astype(np.int32), np.abs(colours - known[nearest]).max(axis=1)

    def _from_surroundings(
        self, codes: np.ndarray, nearest: np.ndarray, is_sure: np.ndarray
    ) -> np.ndarray:
        """Gives each doubtful pixel the nearest of the values that sure pixels around it have.

        The nearest of all values would not do: half way from 0 to 255 lies 128, which may be a
        class that is nowhere near. Like `nearest`, the result holds places in `known`.
        """
        sure = np.where(is_sure, nearest, _UNSURE).ravel()
        result = nearest.flatten()
        known = colours_of(self.known)
        doubtful = np.flatnonzero(~is_sure)
        for start in range(0, len(doubtful), _CHUNK):
            pixels = doubtful[start : start + _CHUNK]
            around = np.empty((0, len(pixels)), sure.dtype)
            for reach in _REACHES:
                ring = sure[neighbours(codes.shape, pixels, reach * AROUND)]
                around = np.concatenate([around, ring])
                is_seen = around != _UNSURE
                is_settled = is_seen.any(axis=0)
                if self.blur != "none":  # A blend has two sides. With one, it is a thin object.
                    is_settled = (is_seen & (around != around.max(axis=0))).any(axis=0)
                settled, choices = pixels[is_settled], around[:, is_settled]
                errors = ((known[choices] - colours_of(codes.ravel()[settled])) ** 2).sum(axis=2)
                best = np.where(choices == _UNSURE, np.inf, errors).argmin(axis=0)
                result[settled] = choices[best, np.arange(len(settled))]
                pixels, around = pixels[~is_settled], around[:, ~is_settled]
        return result.reshape(codes.shape)

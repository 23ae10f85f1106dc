"""Recovers the values that blurred masks had when they were drawn.

They are the peaks of the census, and the values that no blend of those peaks explains.
"""

from collections.abc import Sequence

import numpy as np

from workbench_core.backend.data.sources.masks.blur import Blur, counts_classes
from workbench_core.backend.data.sources.masks.census import RIPPLE, Census
from workbench_core.backend.data.sources.masks.codes import (
    COLOUR,
    TRANSPARENT,
    WHITE,
    codes_of,
    colours_of,
    distances,
)

_DRIFT = 12
"""How many levels JPEG moves a flat region by, at most."""
_FAR = 2 * RIPPLE
_UNEXPLAINED = 72
"""How far a value must be from every blend of two others to be drawn, even without a peak."""
_FEWEST_PIXELS = 16
_MOST_CANDIDATES = 3000
_MOST_PEAKS = 256


def unblurred_codes(
    census: Census, blur: Blur, listed: Sequence[int], named: Sequence[int]
) -> list[int]:
    """In rising order. Those in `listed` are certain, and those in `named` are likely."""
    is_numbering = counts_classes(census)
    if blur == "compressed" and census.codes[-1] >= COLOUR:
        census = _coarsened(census)
    census = census.where(np.argsort(-census.level, kind="stable")[:_MOST_CANDIDATES])
    colours = colours_of(census.codes)
    drawn = list(listed)
    gaps = np.full(len(census.codes), np.inf)
    for code in drawn:
        gaps = np.minimum(gaps, distances(census.codes, code))
    for index, code in enumerate(census.codes.tolist()):
        if not drawn:
            is_peak = True
        elif blur == "compressed":
            is_likely = bool(named) and distances(named, code).min() <= _DRIFT
            is_peak = _survives_compression(census, colours, index, gaps, is_likely)
        else:
            is_likely = is_numbering or code in named
            is_peak = _survives_blending(census, colours, index, gaps, is_likely)
        if is_peak:
            drawn.append(_rounded(code, named) if blur == "compressed" else code)
            gaps = np.minimum(gaps, distances(census.codes, drawn[-1]))
    if len(drawn) <= _MOST_PEAKS:
        drawn += _unexplained(census, colours, drawn, named)
    return sorted(set(drawn))


def _coarsened(census: Census) -> Census:
    """Merges the colours of each cube of 8 levels a side into the commonest of them."""
    census = census.where(np.argsort(-census.pixels, kind="stable"))
    cubes = (colours_of(census.codes) // 8) @ np.array([64 * 64, 64, 1], np.float32)
    _, first, which = np.unique(cubes, return_index=True, return_inverse=True)
    counts = np.array([np.bincount(which, row) for row in census.counts], np.int64)
    return Census(census.codes[first], counts)


def _is_region(census: Census, index: int) -> bool:
    return bool(census.solid[index] >= 0.3 * census.pixels[index])


def _survives_blending(
    census: Census, colours: np.ndarray, index: int, gaps: np.ndarray, is_likely: bool
) -> bool:
    level, pixels, gap = census.level[index], census.pixels[index], gaps[index]
    if gap == 0 or level < 0.5 * pixels:
        return False
    if is_likely:
        return True
    if _is_region(census, index):
        # A wide blur levels out just short of a class, in a narrow band.
        return bool(gap > RIPPLE or census.solid[index] >= 0.6 * pixels)
    if gap <= _FAR or level < max(0.7 * pixels, _FEWEST_PIXELS):
        return False
    # A thin class stands out from the values around it, while blends are spread evenly.
    around = (np.abs(colours - colours[index]).max(axis=1) <= _FAR) & (gaps > RIPPLE)
    return bool(level >= 0.6 * census.level[around].sum())


def _survives_compression(
    census: Census, colours: np.ndarray, index: int, gaps: np.ndarray, is_likely: bool
) -> bool:
    gap = gaps[index]
    is_common = census.pixels[index] >= 0.002 * census.total
    if gap > _DRIFT and _is_region(census, index) and census.solid[index] >= _FEWEST_PIXELS:
        return bool(is_common or gap > _FAR)
    if is_likely and gap > RIPPLE and census.level[index] >= _FEWEST_PIXELS:
        return True
    if gap <= _FAR:
        return False
    # A thin class is a hill, with a valley between it and the ripples of any other.
    apart = np.abs(colours - colours[index]).max(axis=1)
    hill = (apart <= RIPPLE) & (gaps > _FAR)
    valley = (apart <= _FAR) & ~hill & (gaps > RIPPLE)
    mass = census.level[hill].sum()
    # A grey level may also be a thin white line that has faded, so it must stand out more.
    steepness = 2 if census.codes[index] >= COLOUR else 4
    least = max(steepness * census.level[valley].sum(), 0.6 * census.pixels[hill].sum())
    return bool(mass >= max(least, _FEWEST_PIXELS))


def _unexplained(
    census: Census, colours: np.ndarray, drawn: Sequence[int], named: Sequence[int]
) -> list[int]:
    """The values of objects so small or thin that blur has left them no core of one value."""
    codes = list(drawn)
    gaps = np.full(len(colours), np.inf)
    for count in range(1, len(codes) + 1):
        gaps = np.minimum(gaps, _gaps_to_blends(colours, codes[:count]))
    least = max(0.002 * (census.total - census.solid.sum()), _FEWEST_PIXELS)
    while census.pixels[gaps > _UNEXPLAINED].sum() >= least and len(codes) < _MOST_PEAKS:
        far = np.flatnonzero(gaps > _UNEXPLAINED)
        far = far[np.argsort(-gaps[far], kind="stable")]
        # Blur dims an object, so its purest pixels are nearest the truth, short of a few outliers.
        passed = np.cumsum(census.pixels[far])
        purest = far[np.searchsorted(passed, 0.05 * passed[-1])]
        codes.append(_rounded(int(census.codes[purest]), named, RIPPLE))
        gaps = np.minimum(gaps, _gaps_to_blends(colours, codes))
    return codes[len(drawn) :]


def _gaps_to_blends(colours: np.ndarray, codes: Sequence[int]) -> np.ndarray:
    """How far each colour is from the nearest blend of the last of `codes` with any of them."""
    ends = colours_of(codes)
    directions, offsets = ends - ends[-1], colours - ends[-1]
    shares = (offsets @ directions.T / np.maximum((directions**2).sum(axis=1), 1)).clip(0, 1)
    gaps: np.ndarray = np.abs(offsets[:, None] - shares[..., None] * directions).max(axis=2)
    return gaps.min(axis=1)


def _rounded(code: int, named: Sequence[int], drift: int = _DRIFT) -> int:
    """The value that JPEG has most likely moved to `code`, such as pure red for (254, 0, 2)."""
    if named and (apart := distances(named, code)).min() <= RIPPLE:
        return named[int(apart.argmin())]
    if WHITE < code < COLOUR or code == TRANSPARENT:
        return code
    colour = colours_of([code])[0]
    for usual, reach in ((0, drift), (WHITE, drift), (128, 3)):
        colour[np.abs(colour - usual) <= reach] = usual
    if np.ptp(colour) <= 3:
        colour[:] = colour[1]
    return int(codes_of(colour))


def outlining_codes(census: Census, drawn: Sequence[int], blur: Blur) -> list[int]:
    """The drawn values that lie mostly on slopes, as an outline between two others does."""
    outlines = []
    for code in drawn:
        own = distances(census.codes, code) <= (RIPPLE if blur == "compressed" else 0)
        if census.sloping[own].sum() > 0.5 * census.pixels[own].sum():
            outlines.append(code)
    return outlines

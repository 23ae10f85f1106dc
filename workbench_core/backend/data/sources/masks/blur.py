"""Finds out whether masks are blurred, and which values of sharp ones are accidents."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from workbench_core.backend.data.sources.masks.census import Census
from workbench_core.backend.data.sources.masks.codes import (
    COLOUR,
    WHITE,
    colours_of,
    distances,
)

Blur = Literal["none", "blended", "compressed"]
"""Blending, as resizing does it, changes only edges. Compression changes the regions too."""

_MOST_CANDIDATES = 2000


def are_class_numbers(codes: Sequence[int] | np.ndarray) -> bool:
    """Whether codes count classes, as 0, 1, 2 and a void 255 do, and are not levels or colours."""
    numbers = np.setdiff1d(codes, [WHITE])
    if not len(numbers) or numbers[-1] < 64:
        return True
    return bool(numbers[-1] < 200 and np.diff(numbers, prepend=0).max() <= 8)


def counts_classes(census: Census) -> bool:
    """Like `are_class_numbers`, but not taken in by the ripples around two dark levels."""
    thin = census.codes[is_thin(census) & (census.codes != WHITE)]
    is_two_clusters = len(thin) >= 12 and np.diff(thin).max() > 8
    return are_class_numbers(census.codes) and not is_two_clusters


def is_thin(census: Census) -> np.ndarray:
    """Whether each code has next to no solid pixels."""
    return census.solid < 0.1 * census.pixels


def is_scattered(census: Census) -> np.ndarray:
    """Whether each code has many lone pixels, and fills no regions."""
    scattered: np.ndarray = is_thin(census) & (census.alone >= 0.2 * census.pixels)
    return scattered


def is_speckled(census: Census) -> bool:
    """Whether the masks have so few regions that blur cannot be told from what was drawn."""
    return bool(census.solid.sum() < 0.2 * census.total)


def is_blend(census: Census) -> np.ndarray:
    """Whether each code lies mostly on slopes between others."""
    blends: np.ndarray = is_thin(census) & (census.sloping >= 0.5 * census.pixels)
    return blends


def find_blur(census: Census, has_jpegs: bool) -> Blur:
    """One value on the slopes is no proof of blur: it may be a class that outlines another."""
    # Ripples that were enlarged afterwards fill regions, but still crowd around black and white.
    has_ripples = np.isin([1, 2, 3, WHITE - 3, WHITE - 2, WHITE - 1], census.codes).all()
    is_split = not np.isin(np.arange(112, 128), census.codes).any()
    if has_jpegs or (has_ripples and is_split and census.sloping.sum() < 0.01 * census.total):
        return "compressed"
    is_numbering = counts_classes(census)
    if is_speckled(census) and (is_numbering or len(census.codes) <= 32):
        return "none"
    blends = is_blend(census)
    if is_numbering:
        return "blended" if blends.sum() >= 2 else "none"
    suspects = census.where(is_thin(census) & (census.rippled >= 0.5 * census.pixels))
    if len(suspects.codes) < 4:
        return "blended" if blends.sum() >= 2 else "none"
    # JPEG keeps colour at half the resolution, which adds slopes to its ripples.
    is_rippled = (
        suspects.sloping.sum() < (0.7 if census.codes[-1] >= COLOUR else 0.5) * suspects.total
    )
    return "compressed" if is_rippled else "blended"


def near_misses(census: Census) -> dict[int, int]:
    """The codes of sharp masks that just miss a commoner one, as 254 does 255, each with that."""
    misses = {}
    is_bright = (census.codes >= WHITE - 5) & (census.codes < WHITE)
    has_run_up_to_white = ((census.codes > WHITE - 32) & (census.codes < WHITE - 5)).any()
    if WHITE in census.codes and not has_run_up_to_white:
        misses = dict.fromkeys(census.codes[is_bright].tolist(), WHITE)
    if are_class_numbers(np.setdiff1d(census.codes, list(misses))):
        return misses
    is_rare = census.pixels < 0.01 * census.pixels.max()
    for index in np.flatnonzero(is_thin(census) & is_rare)[:_MOST_CANDIDATES]:
        code = int(census.codes[index])
        larger = census.codes[census.pixels > 20 * census.pixels[index]]
        apart = distances(larger, code)
        if apart.min() <= 3 and colours_of([code]).max() >= 32:
            misses.setdefault(code, int(larger[apart.argmin()]))
    return misses


def specks(census: Census, file_count: int) -> list[int]:
    """The codes of sharp masks that only a few scattered pixels have."""
    is_tiny = (census.alone == census.pixels) | (census.pixels <= 2)
    is_rare = (census.pixels < 0.001 * census.total) & (census.files <= max(file_count / 4, 2))
    is_speck = is_tiny & is_rare
    # Beside objects in white, a sprinkling of near black is noise in however many masks.
    is_faint = (census.codes > 0) & (census.codes < 8)
    white = census.of([WHITE])
    if 10 * census.pixels[is_faint].sum() < white.total and not is_thin(white).all():
        is_speck |= is_faint & is_scattered(census)
    codes: list[int] = census.codes[is_speck].tolist()
    return codes

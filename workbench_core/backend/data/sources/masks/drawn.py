"""Finds the values that were drawn in a dataset's masks, among all that the files hold."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench_core.backend.data.sources.masks import blur
from workbench_core.backend.data.sources.masks.blur import Blur
from workbench_core.backend.data.sources.masks.census import Census, add_up
from workbench_core.backend.data.sources.masks.codes import WHITE
from workbench_core.backend.data.sources.masks.survey import Survey
from workbench_core.backend.data.sources.masks.unblur import unblurred_codes


@dataclass(frozen=True)
class Drawn:
    """The values that are classes or void, and what the others are."""

    census: Census
    """Of all the values."""
    codes: list[int]
    blur: Blur = "none"
    misses: dict[int, int] = field(default_factory=dict)
    """Values that stand for a drawn one, which they just miss."""
    specks: list[int] = field(default_factory=list)


def find_drawn(surveys: Collection[Survey], listed: Sequence[int], named: Sequence[int]) -> Drawn:
    """The codes in `listed` are certainly drawn. Those in `named` are in a table of classes."""
    census = add_up([each.census for each in surveys])
    present = census.codes.tolist()
    if set(present) <= set(listed):
        return Drawn(census, sorted(listed))
    found_blur = blur.find_blur(census, any(each.is_jpeg for each in surveys))
    if found_blur != "none":
        return Drawn(census, unblurred_codes(census, found_blur, listed, named), found_blur)
    if listed and np.setdiff1d(census.codes[blur.is_blend(census)], [*listed, WHITE]).size:
        return Drawn(census, unblurred_codes(census, "blended", listed, named), "blended")
    certain = {*listed, *named}
    misses = {code: to for code, to in blur.near_misses(census).items() if code not in certain}
    spared = {*certain, *misses, *misses.values(), WHITE}
    specks = [code for code in blur.specks(census, len(surveys)) if code not in spared]
    codes = sorted({*present, *listed} - {*misses, *specks})
    if len(codes) < 2:  # The lone pixels are all that was drawn, so they mark points.
        return Drawn(census, sorted({*present, *listed}))
    return Drawn(census, codes, "none", misses, specks)


def mixes_one_with_white(surveys: Collection[Survey]) -> bool:
    """Whether some masks are of 0 and 1, and all the others of 0 and 255."""
    of_ones = [each.census.of([1]) for each in surveys if each.top == 1]
    others = [each for each in surveys if each.top > 1]
    if not others or not any((census.alone < census.pixels).any() for census in of_ones):
        return False
    drawn = find_drawn(others, (), ())
    white = drawn.census.of([WHITE])
    return drawn.codes == [0, WHITE] and bool((white.alone < white.pixels).any())


def with_one_as_white(survey: Survey) -> Survey:
    if survey.top != 1:
        return survey
    return survey._replace(census=Census(survey.census.codes * WHITE, survey.census.counts))

"""Decides which values of a dataset's masks are classes, and what becomes of the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from workbench_core.backend.data.sources.masks import blur
from workbench_core.backend.data.sources.masks.class_table import ClassTable, is_void_name
from workbench_core.backend.data.sources.masks.codes import (
    COLOUR,
    WHITE,
    as_option,
    parse_code,
    spell_code,
    spell_codes,
)
from workbench_core.backend.data.sources.masks.drawn import (
    Drawn,
    find_drawn,
    mixes_one_with_white,
    with_one_as_white,
)
from workbench_core.backend.data.sources.masks.legend import Legend
from workbench_core.backend.data.sources.masks.naming import name_classes, stated_names
from workbench_core.backend.data.sources.masks.pairing import Pair
from workbench_core.backend.data.sources.masks.remarks import Remarks
from workbench_core.backend.data.sources.masks.survey import Survey
from workbench_core.backend.data.sources.masks.unblur import outlining_codes
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

MOST_CLASSES = 1000
_VOC_VOID = parse_code("#e0e0c0")
_SMALLEST_LEVEL_STEP = 21
"""Values that lie closer may be class numbers with gaps, such as some of Pascal VOC's 21."""


@dataclass(frozen=True)
class Classes:
    """The classes of a dataset's masks."""

    codes: list[int]
    names: list[str]
    are_named: bool
    """Whether a table names every class."""
    void: list[int]
    """The drawn values that are ignored."""
    legend: Legend
    drawn: Drawn
    surveys: dict[Pair, Survey]
    """The masks' surveys, with the codes that `legend` looks up."""


def find_classes(
    surveys: dict[Pair, Survey],
    by_colour: bool,
    table: ClassTable | None,
    options: DataOptions,
    remarks: Remarks,
) -> Classes:
    """Raises `InputError` unless there are 2 to `MOST_CLASSES`."""
    listed = _listed_codes(options)
    may_mix = sorted(listed) in ([], [0, WHITE]) and options.ignore_index not in (1, WHITE)
    one_is_white = may_mix and mixes_one_with_white(surveys.values())
    if one_is_white:
        surveys = {pair: with_one_as_white(each) for pair, each in surveys.items()}
        remarks.guess(
            "Some masks hold 0 and 1, and the others 0 and 255, so 1 is taken as 255.",
            "Set data.mask_values to [0, 255] to confirm that, or data.ignore_index to 255.",
            confirmed=bool(listed),
        )
    palette = {i: colour for each in surveys.values() for i, colour in (each.palette or {}).items()}
    named = [options.ignore_index] if isinstance(options.ignore_index, int) else []
    drawn = find_drawn(surveys.values(), listed, named)
    stated = stated_names(table, drawn.codes, palette)
    if stated:
        drawn = find_drawn(surveys.values(), listed, [*named, *stated])
    if drawn.blur != "none" and not listed:
        _refuse_photographs(drawn)

    void = _void_codes(drawn, listed, stated, palette, options, remarks)
    if options.mask_others == "foreground":
        codes = listed or [_background(drawn)]
    else:
        codes = listed or _in_order([code for code in drawn.codes if code not in void], stated)
        _require_a_usable_number(codes, drawn, listed)
    given = name_classes(table, stated, codes, bool(listed), remarks)
    as_colour = max(codes) >= COLOUR
    names = [given.get(code) or spell_code(code, as_colour) for code in codes]

    legend = replace(
        _legend(codes, void, drawn, options), by_colour=by_colour, one_is_white=one_is_white
    )
    if options.mask_others == "foreground":
        unused = next(code for code in (WHITE, *range(65_536)) if code not in codes + void)
        codes, names = [*codes, unused], [*names, "foreground"]
    elif options.mask_others != "nearest":
        void = [code for code in drawn.codes if code not in codes]
    return Classes(codes, names, len(given) == len(codes), void, legend, drawn, surveys)


def _legend(codes: list[int], void: list[int], drawn: Drawn, options: DataOptions) -> Legend:
    label_of = {code: label for label, code in enumerate(codes)} | dict.fromkeys(void, IGNORED)
    unlisted = len(codes) if options.mask_others == "foreground" else IGNORED
    is_blurred = drawn.blur != "none"
    others: int | Literal["nearest", "surroundings"] = unlisted
    if options.mask_others == "nearest":
        others = "nearest"
    elif options.mask_others == "auto" or (options.mask_others == "foreground" and is_blurred):
        others = "surroundings"
        label_of = dict.fromkeys(drawn.codes, unlisted) | label_of
        label_of |= {code: label_of.get(meant, unlisted) for code, meant in drawn.misses.items()}
    known = sorted(label_of)
    outlines = outlining_codes(drawn.census, codes, drawn.blur) if is_blurred else []
    labels = tuple(label_of[code] for code in known)
    return Legend(tuple(known), labels, others, blur=drawn.blur, outlines=tuple(outlines))


def _listed_codes(options: DataOptions) -> list[int]:
    listed = [parse_code(value) for value in options.mask_values]
    if len(set(listed)) < len(listed):
        raise InputError("data.mask_values lists a value twice. Remove one.", "data.mask_values")
    if options.ignore_index in listed:
        raise InputError(
            f"{options.ignore_index} is both in data.mask_values and data.ignore_index. Remove it "
            "from one.",
            "data.mask_values",
        )
    return listed


def _background(drawn: Drawn) -> int:
    """0 if the masks hold it, and otherwise their commonest value."""
    return 0 if 0 in drawn.codes else int(drawn.census.codes[drawn.census.pixels.argmax()])


def _in_order(codes: list[int], stated: Mapping[int, str]) -> list[int]:
    """Numbers rise. Colours are in the order of their table, as their authors number them."""
    if max(codes, default=0) < COLOUR:
        return codes
    rows = {code: row for row, code in enumerate(stated)}
    return sorted(codes, key=lambda code: rows.get(code, len(rows)))


def _void_codes(
    drawn: Drawn,
    listed: Sequence[int],
    stated: Mapping[int, str],
    palette: Mapping[int, int],
    options: DataOptions,
    remarks: Remarks,
) -> list[int]:
    """The values that mark pixels of no class."""
    if options.ignore_index != "auto":
        return [] if options.ignore_index == "none" else [options.ignore_index]
    if listed or options.mask_others == "foreground":
        return [code for code in drawn.codes if code == _VOC_VOID and code not in listed]
    void = [c for c in drawn.codes if c == _VOC_VOID or is_void_name(stated.get(c, ""))]
    if len(drawn.codes) - len(void) < 2:
        void = []
    others = [code for code in drawn.codes if code != WHITE and code not in void]
    if WHITE not in drawn.codes or WHITE in void or max(drawn.codes) >= COLOUR:
        return void
    if WHITE in stated and not stated[WHITE].casefold().startswith("unlabel"):
        return void
    if _white_is_a_class(drawn, others, palette, remarks):
        return void
    return [*void, WHITE]


def _white_is_a_class(
    drawn: Drawn, others: list[int], palette: Mapping[int, int], remarks: Remarks
) -> bool:
    """Among class numbers, 255 is void by convention. Among grey levels it is only the lightest."""
    steps = [high - low for low, high in pairwise(others)]
    is_numbered = any(index != colour for index, colour in palette.items())
    if not steps or (min(steps) >= _SMALLEST_LEVEL_STEP and not is_numbered):
        remarks.notes.append(
            f"The masks are grey levels ({spell_codes(drawn.codes)}), so 255 is taken as a class."
        )
        return True
    if WHITE - 1 in others:
        return True  # The numbers count on to 255, or past it.
    white = drawn.census.of([WHITE])
    *lesser, background = np.sort(drawn.census.of(others).pixels).tolist()
    is_the_object = 10 * sum(lesser) < white.pixels.sum() < 2 * background
    if not is_the_object or blur.is_thin(white).all():
        return False
    remarks.warnings.append(
        "The value 255 is taken as a class, because it fills regions far larger than those of the "
        f"other objects. Set data.mask_values to {as_option(drawn.codes)} to confirm that, or "
        "data.ignore_index to 255."
    )
    return True


def _refuse_photographs(drawn: Drawn) -> None:
    census = drawn.census
    if census.solid.sum() < 0.02 * census.total:
        raise InputError(
            "The masks have no regions of one value, so they look like photographs or maps of "
            "depth or probability. Name the real masks in data.mask_files. If these are they, "
            "list the value of each class in data.mask_values.",
            "data.mask_files",
        )


def _require_a_usable_number(codes: Sequence[int], drawn: Drawn, listed: Sequence[int]) -> None:
    present = drawn.census.codes.tolist()
    if len(codes) < 2 and not listed:
        fix = "Name the right files in data.mask_files, or export the masks again."
        if len(present) > 1:
            fix = 'Set data.ignore_index to "none", or list the classes in data.mask_values.'
        raise InputError(
            f"The masks hold only {spell_codes(present)}, which leaves fewer than two classes. "
            f"{fix}",
            "data.ignore_index" if len(present) > 1 else "data.mask_files",
        )
    if len(codes) > MOST_CLASSES:
        raise InputError(
            f"The masks hold {len(codes):,} distinct values, and the limit is {MOST_CLASSES:,} "
            'classes. If each object has a value of its own, set data.mask_others to "foreground" '
            "to make them one class. Otherwise list the classes in data.mask_values.",
            "data.mask_others",
        )

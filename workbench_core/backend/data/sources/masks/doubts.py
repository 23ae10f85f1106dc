"""Says how the values of the masks were taken, and warns of whatever may be a misreading."""

from collections.abc import Sequence

import numpy as np

from workbench_core.backend.data.sources.masks import blur
from workbench_core.backend.data.sources.masks.classes import Classes
from workbench_core.backend.data.sources.masks.codes import COLOUR, WHITE, as_option, spell_codes
from workbench_core.backend.data.sources.masks.remarks import Remarks, percent
from workbench_core.backend.data.sources.masks.smears import describe_smears
from workbench_core.backend.data.sources.masks.survey import PairReader
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.formatting import counted

_LARGE_SHARE = 0.25
_CITYSCAPES_SCORED = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]


def remark_on_values(
    classes: Classes, reader: PairReader, options: DataOptions, remarks: Remarks
) -> None:
    """States which values are classes, and what was done about blur and strays."""
    drawn = classes.drawn
    if options.mask_others == "foreground":
        kept = spell_codes(classes.codes[:-1])
        remarks.notes.append(f"Every value of the masks but {kept} is the class 'foreground'.")
        return
    kind = "colours" if max(classes.codes) >= COLOUR else "values"
    remarks.notes.append(f"The classes are the masks' {kind} {spell_codes(classes.codes)}.")
    is_listed = bool(options.mask_values)
    advice = (
        f"Set data.mask_values to {as_option(classes.codes)} to confirm that, or to the right list."
    )
    outcome = {"nearest": "go to the nearest class", "ignore": "are ignored"}.get(
        options.mask_others, "join a class close by"
    )
    if drawn.blur != "none":
        remarks.guess(
            f"The masks are blurred, as by JPEG or resizing. Only {spell_codes(drawn.codes)} are "
            f"taken as drawn, and the pixels of other {kind} {outcome}.",
            advice,
            is_listed,
        )
    if strays := sorted([*drawn.misses, *drawn.specks]):
        pixels = int(drawn.census.of(strays).pixels.sum())
        example = next(
            pair.mask
            for pair, survey in classes.surveys.items()
            if strays[0] in survey.census.codes
        )
        remarks.guess(
            f"The masks hold stray {kind} that are no classes: {spell_codes(strays)}, in "
            f"{counted(pixels, 'pixel')}, as in {example}. Such pixels {outcome}.",
            advice,
            is_listed,
        )
    if is_listed:
        return
    is_sharp = drawn.blur == "none" and not blur.is_speckled(drawn.census.of(classes.codes))
    if is_sharp and (smears := describe_smears(classes, reader)):
        remarks.warnings.append(
            f"JPEG or resizing seems to have mixed up the masks' class numbers: {smears}. Export "
            "the masks again as PNG, and resize them by nearest neighbour. Or list only the true "
            'classes in data.mask_values, and set data.mask_others to "nearest". If all are true, '
            f"set data.mask_values to {as_option(classes.codes)}."
        )
    elif _numbers_objects(classes):
        remarks.warnings.append(
            "The masks seem to give each object a value of its own, not each class. Set "
            'data.mask_others to "foreground" to make all the objects one class, or '
            f"data.mask_values to {as_option(classes.codes)} if they are classes."
        )
    elif is_sharp:
        _warn_of_doubtful_classes(classes, remarks)


def _numbers_objects(classes: Classes) -> bool:
    """Whether each mask counts its objects from 1, or has values that no other mask has."""
    if classes.are_named or len(classes.codes) < 4:
        return False
    census = classes.drawn.census.of(classes.codes)
    if len(classes.codes) >= 16 and np.mean(census.files == 1) > 0.8 and census.files.max() > 2:
        return True
    object_counts = []
    for survey in classes.surveys.values():
        numbers = np.setdiff1d(survey.census.codes, [0, *classes.void])
        if len(numbers) and numbers[-1] == len(numbers):
            object_counts.append(len(numbers))
    has_background = census.of([0]).total > 0.2 * census.total
    are_counted = len(object_counts) >= 0.9 * len(classes.surveys)
    if sum(count >= 3 for count in object_counts) < 0.2 * len(classes.surveys):
        return False
    vary = len(set(object_counts)) >= 3 or max(object_counts) >= 40
    return bool(has_background and are_counted and vary)


def _warn_of_doubtful_classes(classes: Classes, remarks: Remarks) -> None:
    """Of values that are kept as classes, although they may be blur or accidents."""
    census = classes.drawn.census.of(classes.codes)
    on_edges = census.pixels - census.solid
    is_rim = census.sloping >= np.maximum(0.15 * on_edges, 8)
    is_tiny = (census.solid == 0) & (census.pixels < min(16, 0.001 * census.total))
    is_sparse = is_tiny | blur.is_scattered(census)
    if is_rim.any():
        doubtful, why = is_rim, "often lie as a thin rim between two others, as blur does"
    elif is_sparse.any() and not classes.are_named:
        doubtful, why = is_sparse, "have only a few scattered pixels, as strays and JPEG's noise do"
    else:
        return
    codes = census.codes[doubtful].tolist()
    remarks.warnings.append(
        f"Some values are kept as classes, but {why}: {spell_codes(codes)}. Set "
        f"data.mask_values to {as_option(classes.codes)} to confirm that, or list only the true "
        "classes."
    )


def check_presence(classes: Classes, pixel_counts: np.ndarray, remarks: Remarks) -> None:
    """Warns of listed classes without pixels. Raises `InputError` if fewer than two have any."""
    absent = [
        code for code, total in zip(classes.codes, pixel_counts.sum(0), strict=True) if not total
    ]
    if len(classes.codes) - len(absent) < 2:
        raise InputError(
            "Fewer than two classes have any pixels. In data.mask_values, list two or more of the "
            f"values that the masks hold: {spell_codes(classes.drawn.census.codes.tolist())}.",
            "data.mask_values",
        )
    if absent:
        remarks.warnings.append(
            f"data.mask_values lists {spell_codes(absent)}, which no mask holds."
        )


def remark_on_ignored(
    classes: Classes, pixel_counts: np.ndarray, options: DataOptions, remarks: Remarks
) -> None:
    """States the share of the pixels that is ignored. `pixel_counts` is masks x classes."""
    sizes = np.array([survey.size[0] * survey.size[1] for survey in classes.surveys.values()])
    ignored = sizes - pixel_counts.sum(axis=1)
    if not ignored.any():
        remarks.notes.append("No pixels of the masks are ignored (0%).")
        return
    share = ignored.sum() / sizes.sum()
    void = classes.drawn.census.of(classes.void)
    which = f": those of {spell_codes(void.codes.tolist())}" if len(void.codes) else ""
    what = f"Of the masks' pixels, {percent(share)} are ignored by the loss and the scores{which}."
    remarks.notes.append(what)
    if options.mask_others == "ignore" or [options.ignore_index] == classes.void:
        return
    objects = np.delete(pixel_counts, pixel_counts.sum(axis=0).argmax(), axis=1).sum(axis=1)
    stands_alone = np.mean((ignored > 0) & (objects == 0)) >= 0.2
    fills_regions = void.solid.sum() > 0.5 * void.pixels.sum()
    if fills_regions and (stands_alone or ignored.sum() > 0.5 * objects.sum()):
        doubt = "They look like objects, and leaving an object out flatters the mIoU."
    elif share > _LARGE_SHARE:
        doubt = "That is much, and may flatter the mIoU."
    else:
        return
    confirming = 'data.mask_others to "ignore"'
    if classes.void == [WHITE]:
        confirming = "data.ignore_index to 255"
    correcting = "add them to data.mask_values"
    if not options.mask_values:
        correcting = 'set data.ignore_index to "none"'
    remarks.warnings.append(
        f"{what} {doubt} Set {confirming} to confirm it, or {correcting} to make them a class."
    )


def remark_on_conventions(
    classes: Classes, masks: Sequence[str], options: DataOptions, remarks: Remarks
) -> None:
    """Warns of well-known datasets whose void has ordinary numbers, which nothing in them says."""
    if options.mask_values or options.ignore_index != "auto" or options.mask_others != "auto":
        return
    if classes.codes == list(range(12)) and any("trainannot/" in mask for mask in masks):
        remarks.warnings.append(
            "This looks like SegNet's CamVid, whose value 11 marks unlabelled pixels. It is taken "
            'as a class. Set data.ignore_index to 11, as published scores do, or to "none" to '
            "confirm it."
        )
    if masks[0].endswith("_labelIds.png") and max(classes.codes) <= 33:
        remarks.warnings.append(
            "These look like Cityscapes' label ids, and all are taken as classes, even the void "
            f"ones. Published scores have data.mask_values = {_CITYSCAPES_SCORED}. Set "
            'data.ignore_index to "none" to keep them all.'
        )

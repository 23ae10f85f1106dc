"""Decides whether masks with palettes are read by their indices or by their colours."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from workbench_core.backend.data.sources.masks.codes import COLOUR, as_option, parse_code
from workbench_core.backend.data.sources.masks.remarks import Remarks
from workbench_core.backend.data.sources.masks.survey import Survey
from workbench_core.spec.experiment.data_options import DataOptions

Palette = dict[int, int]


def read_by_colour(surveys: Sequence[Survey], options: DataOptions, remarks: Remarks) -> bool:
    """Whether a pixel's colour says its class. Otherwise its index in the palette does."""
    palettes = [each.palette for each in surveys if each.palette is not None]
    if not palettes:
        return False
    plain = {code for each in surveys if not each.palette for code in each.census.codes.tolist()}
    indices = {index for palette in palettes for index in palette}
    colours = {colour for palette in palettes for colour in palette.values()}
    if options.mask_values:
        if any(str(value).startswith("#") for value in options.mask_values):
            return True
        listed = set(map(parse_code, options.mask_values))
        return len(listed & colours) > len(listed & indices)
    if max(plain, default=0) >= COLOUR:
        return True
    colours_of_index = defaultdict(set)
    for palette in palettes:
        for index, colour in palette.items():
            colours_of_index[index].add(colour)
    varying = {index for index, each in colours_of_index.items() if len(each) > 1}
    if not varying:
        # Among files without a palette, the reading that agrees with them has fewer values.
        return len(colours) == len(indices) and len(colours | plain) < len(indices | plain)
    by_colour = not _colours_are_arbitrary(palettes, varying)
    chosen, other = ("colour", "index") if by_colour else ("index", "colour")
    confirming, correcting = (colours, indices) if by_colour else (indices, colours)
    remarks.guess(
        f"The masks' palettes differ between files, so a pixel's {chosen} is taken as its class.",
        f"Set data.mask_values to {as_option(sorted(confirming))} to confirm that, or to "
        f"{as_option(sorted(correcting))} to go by the {other}.",
        confirmed=by_colour and max(colours) < COLOUR,
    )
    return by_colour


def _colours_are_arbitrary(palettes: list[Palette], varying: set[int]) -> bool:
    """Whether the indices are the classes, and the palettes were only added to show them."""
    entries = {entry for palette in palettes for entry in palette.items()}
    indices = {index for index, _ in entries}
    files_with = Counter(colour for palette in palettes for colour in set(palette.values()))
    if len(files_with) < len(indices):
        return True
    in_one_file = sum(count == 1 for count in files_with.values())
    if len(palettes) >= 8 and in_one_file >= max(len(palettes), len(files_with)) * 0.75:
        return len(indices) <= 32  # With more, the palettes hold the blends of blurred edges.
    each_colour_keeps_its_index = len(entries) == len(files_with)
    return each_colour_keeps_its_index and len(varying - {0}) > 1 and varying >= indices - {0, 255}

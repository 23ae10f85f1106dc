"""Names the classes of masks from a table, by their colours, their values or their order."""

from collections.abc import Mapping, Sequence

from workbench_core.backend.data.sources.masks.blur import are_class_numbers
from workbench_core.backend.data.sources.masks.class_table import ClassTable
from workbench_core.backend.data.sources.masks.codes import COLOUR, WHITE, spell_codes
from workbench_core.backend.data.sources.masks.remarks import Remarks
from workbench_core.spec.protocol.reading import Ignored


def stated_names(
    table: ClassTable | None, codes: Sequence[int], palette: Mapping[int, int]
) -> dict[int, str]:
    """The names that a table gives to any codes, in its own order.

    `palette` has the colour of each index, if the masks are read by their indices.
    """
    if table is None:
        return {}
    colours = table.colours
    if max(codes) >= COLOUR:
        return colours
    numbers = [code for code in codes if code != WHITE]
    if palette and all(palette.get(code) in colours for code in numbers):
        return {
            code: colours[palette[code]] for code in sorted(palette) if palette[code] in colours
        }
    if colours and (all(code in colours for code in numbers) or not are_class_numbers(codes)):
        return colours
    if table.is_plain and (list(codes) == [0, WHITE] or not are_class_numbers(codes)):
        return {}  # Its lines name the levels in order, not the values 0, 1, 2.
    return table.values


def name_classes(
    table: ClassTable | None,
    stated: Mapping[int, str],
    codes: Sequence[int],
    is_ordered: bool,
    remarks: Remarks,
) -> dict[int, str]:
    """The names of as many of the classes as have one. `is_ordered` if the user listed `codes`."""
    if table is None:
        return {}
    file = table.path.name
    unnamed = [code for code in codes if code not in stated]
    if not unnamed:
        remarks.notes.append(f"The classes are named by {file}.")
        return {code: stated[code] for code in codes}
    names = [row.name for row in table.rows]
    is_black_and_white = list(codes) == [0, WHITE]
    if (len(names) == len(codes) or (is_black_and_white and len(names) > 2)) and not table.colours:
        if is_ordered or max(codes) < COLOUR or (len(codes) == 2 and codes[0] == 0):
            remarks.notes.append(f"The lines of {file} name {spell_codes(codes)}, in that order.")
            return dict(zip(codes, names, strict=False))
        reason = "it does not say which name has which colour; list them in data.mask_values"
        remarks.ignored.append(Ignored(what=file, reason=reason))
        return {}
    if table.is_plain:
        remarks.warnings.append(
            f"{file} is not used: it has {len(names):,} names, and the classes are "
            f"{spell_codes(codes)}. Give one name on each line, starting with that of the value 0."
        )
        return {}
    remarks.guess(
        f"{file} has no row for {spell_codes(unnamed)}, which the masks hold as classes.",
        "Add the rows, or list the classes in data.mask_values.",
        confirmed=is_ordered,
    )
    return {code: stated[code] for code in codes if code in stated}

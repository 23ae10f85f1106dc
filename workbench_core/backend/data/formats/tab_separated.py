"""Splits lines of sentences at tabs.

They are not parsed as CSV, because a quotation mark usually belongs to its sentence. The marks
are removed only where the file as a whole shows that a program added them.
"""

import re
from collections import Counter

from workbench_core.backend.data.formats.sheet import Rows
from workbench_core.spec.experiment.data_options import DataOptions

_LINE_END = re.compile(r"\r\n|\r|\n")
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
_CSV_CELL = re.compile(rf' *+({_QUOTED.pattern}|[^"\t\r\n]*+) *+(\t|\r\n|\r|\n|\Z)')


def split_lines(text: str, options: DataOptions) -> tuple[Rows, int]:
    """The cells of each line that is not blank, and how many had quotation marks removed."""
    rows = {
        number: [cell.strip().strip("\ufeff") for cell in line.split("\t")]
        for number, line in enumerate(_LINE_END.split(text), 1)
        if line.strip("\t \x1a\ufeff")
    }
    if '"' not in text or options.quoted_cells == "no":
        return rows, 0
    if_doubled = True
    if options.first_rules:
        always = all(_QUOTED.fullmatch(cell) for cells in rows.values() for cell in cells)
    else:
        as_csv = _quoted_as_csv(text)
        rows = as_csv or rows
        always = options.quoted_cells == "yes" or _is_every_cell_quoted(rows)
        always = always or (as_csv is not None and _is_quoted_where_needed(rows))
        if_doubled = _are_most_marks_doubled(rows)
    count = 0
    for cells in rows.values():
        for index, cell in enumerate(cells):
            if (always or (if_doubled and '""' in cell[1:-1])) and _QUOTED.fullmatch(cell):
                cells[index] = cell[1:-1].replace('""', '"')
            elif always and _is_wrapped(cell):
                cells[index] = cell[1:-1].replace('\\"', '"')  # R escapes with a backslash.
            count += cells[index] != cell
    return rows, count


def _is_wrapped(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'


def _are_most_marks_doubled(rows: Rows) -> bool:
    """Otherwise two marks in a row end one quotation and start the next, as in Chinese."""
    marked = [cell for cells in rows.values() for cell in cells if '"' in cell]
    return sum('""' in cell for cell in marked) > len(marked) / 2


def _quoted_as_csv(text: str) -> Rows | None:
    """The cells with their quotation marks, if every mark is where a CSV writer would put it.

    Such a cell may hold line breaks or tabs.
    """
    rows: Rows = {}
    cells: list[str] = []
    position, line = 0, 1
    has_doubled_marks = '""' in text
    while position < len(text) or cells:
        match = _CSV_CELL.match(text, position)
        if match is None:
            return None
        cell, position = match[1], match.end()
        breaks = len(_LINE_END.findall(cell))
        if breaks and "\t" in cell and not has_doubled_marks:
            return None  # It is a quotation that runs over several pairs.
        line += breaks
        cells.append(cell.strip().strip("\ufeff\x1a"))
        if match[2] != "\t":
            if any(cells):
                rows[line] = cells
            cells, line = [], line + 1
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    has_swallowed_tab = any(len(row) < width and "\t" in "".join(row) for row in rows.values())
    return None if has_swallowed_tab else rows


def _is_every_cell_quoted(rows: Rows) -> bool:
    """R and others quote all text, though no numbers, and perhaps not the header or a title."""
    body = [cells for cells in rows.values() if sum(map(bool, cells)) > 1] or list(rows.values())
    if len(body) > 2:
        body = body[1:]
    return all(
        _is_wrapped(cell)
        for cells in body
        for cell in cells
        if cell != "NA" and any(map(str.isalpha, cell))
    ) and any(_is_wrapped(cell) for cells in body for cell in cells)


def _is_quoted_where_needed(rows: Rows) -> bool:
    """pandas quotes the cells with marks, tabs or line breaks; Excel also those with commas."""
    cells = [cell for row in rows.values() for cell in row]
    quoted = [cell[1:-1] for cell in cells if _is_wrapped(cell)]
    if any(mark in cell for cell in quoted for mark in '"\t\r\n'):
        return True
    marks = [m for m in ",;" if not any(m in cell for cell in cells if not _is_wrapped(cell))]
    return all(any(mark in cell for mark in marks) for cell in quoted)

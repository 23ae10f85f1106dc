"""Writes a table as CSV or as LaTeX, with escapes that keep the user's text from being run."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench_core.store.outputs import creating

KINDS = (".csv", ".tex")
_LATEX_ESCAPES = str.maketrans(
    {
        "&": r"\&",
        "%": r"\%",
        "$": r"\$",
        "#": r"\#",
        "_": r"\_",
        "{": r"\{",
        "}": r"\}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # At the start of a row, [ and * would be read as arguments of the \\ before.
        "*": "{*}",
        "\n": " ",
        "\r": " ",
    }
)
_FORMULA_START = re.compile(r"[=+\-@\t\r].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[+-][\d.]+")


def save_table(
    path: Path, rows: Iterable[Sequence[object]], replace: bool = False, latex: bool | None = None
) -> None:
    """Writes the rows, of which the first is the header. By default, `.tex` files get LaTeX."""
    if latex is None:
        latex = path.suffix.lower() == ".tex"
    with (
        creating(path, replace) as temporary,
        temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        if latex:
            file.write(_latex_table(list(rows)))
        else:
            csv.writer(file).writerows(map(_escape_formula, row) for row in rows)


def format_cell(cell: object) -> str:
    """A cell as text for people: a float gets four significant digits, and None is empty."""
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:.4g}"
    return str(cell)


def _escape_formula(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str) and _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def _latex_table(rows: list[Sequence[object]]) -> str:
    header, *body = map(_latex_row, rows)
    alignments = ""
    for column in zip(*rows, strict=True):
        has_numbers = any(isinstance(cell, int | float) for cell in column)
        alignments += "r" if has_numbers else "l"
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(row: Sequence[object]) -> str:
    cells = [format_cell(cell).translate(_LATEX_ESCAPES) for cell in row]
    return " & ".join(cells) + r" \\"

"""Writes a table as CSV or as LaTeX, such that the user's text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench_core.store.outputs import creating

KINDS = (".csv", ".tex")
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "*": "{*}", "\n": " ", "\r": " "},  # After a row's end, [ and * are arguments.
}


def save_table(
    path: Path, rows: Iterable[Sequence[object]], replace: bool = False, latex: bool | None = None
) -> None:
    """The first row is the header. By default, the file's ending decides its kind."""
    with (
        creating(path, replace) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        if path.suffix.lower() == ".tex" if latex is None else latex:
            file.write(_latex(list(rows)))
        else:
            csv.writer(file).writerows([_inert(cell) for cell in row] for row in rows)


def format_cell(cell: object) -> str:
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if (
        isinstance(cell, str)
        and re.match(r"[=+\-@\t\r].", cell, re.DOTALL)
        and not re.fullmatch(r"[+-][\d.]+", cell)
    ):
        return f"'{cell}"
    return cell


def _latex(rows: list[Sequence[object]]) -> str:
    header, *lines = (
        " & ".join(format_cell(c).translate(str.maketrans(_LATEX)) for c in row) + r" \\"
        for row in rows
    )
    sides = "".join(
        "r" if any(isinstance(c, int | float) for c in column) else "l"
        for column in zip(*rows, strict=True)
    )
    parts = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        header,
        r"\midrule",
    ]
    return "\n".join([*parts, *lines, r"\bottomrule", r"\end{tabular}", ""])

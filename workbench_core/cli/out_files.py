"""The `--out` option of the commands that can save their result as figures and tables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import typer

from workbench_core.store import tables
from workbench_core.studies.result_files import check_result_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OutFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--out",
        metavar="FILE",
        help="Save a figure (.svg, .pdf, .png) or a table (.csv, .tex) to this new file. "
        "May be repeated.",
    ),
]


def check_out_files(paths: list[Path] | None) -> None:
    """Refuses a file that could not be written, before any time is spent on the result."""
    for path in paths or ():
        check_result_file(path)


def write_out_files(
    paths: list[Path] | None,
    table: Sequence[Sequence[object]],
    draw: Callable[[ModuleType], "Figure"],
) -> None:
    """`draw` is given the module `studies.figures`, which is too slow to import unless needed."""
    for path in paths or ():
        if path.suffix.lower() in tables.KINDS:
            tables.save_table(path, table)
        else:
            from workbench_core.studies import figures

            figures.save_figure(draw(figures), path)

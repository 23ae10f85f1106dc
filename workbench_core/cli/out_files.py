"""`--out`, with which commands save figures and tables, and the options that shape a figure."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench_core.errors import InputError
from workbench_core.store import tables
from workbench_core.studies.figure_options import (
    FIGURE_ENDINGS,
    NAMED_SIZES,
    FigureOptions,
    figure_options,
)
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


def _text_option(metavar: str, help: str) -> object:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


_FIGURE_OPTIONS: dict[str, object] = {
    "size": _text_option(
        "SIZE", f"The figure's size, as in 12x8cm or 3.4x2.4in, or: {', '.join(NAMED_SIZES)}."
    ),
    "title": _text_option("TEXT", "The figure's title."),
    "x_label": _text_option("TEXT", "The label of the figure's horizontal axis."),
    "y_label": _text_option("TEXT", "The label of the figure's vertical axis."),
    "text_size": Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="The size of the figure's labels, 8 by default."),
    ],
    "dpi": Annotated[
        int | None, typer.Option(metavar="N", help="A PNG's dots per inch, 300 by default.")
    ],
    "editable_text": Annotated[
        bool | None,
        typer.Option("--editable-text", help="Keep an SVG's text as text, and not as outlines."),
    ],
}
"""The arguments of `figure_options`, as options of a command."""


class _ShapedFiles(list[Path]):
    """The `--out` files, together with the options for those of them that are figures."""

    def __init__(self, paths: list[Path], options: FigureOptions) -> None:
        super().__init__(paths)
        self.options = options


def with_figure_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives `--size`, `--title` and the rest to a command that has the parameter `outs`."""
    signature = inspect.signature(command)
    if "outs" not in signature.parameters:
        return command

    @functools.wraps(command)
    def shaped(**arguments: Any) -> None:
        chosen = {name: arguments.pop(name) for name in _FIGURE_OPTIONS}
        if given := {name: value for name, value in chosen.items() if value is not None}:
            paths = arguments["outs"] or []
            if not any(path.suffix.lower() in FIGURE_ENDINGS for path in paths):
                flag = next(iter(given)).replace("_", "-")
                raise InputError(f"--{flag} is for a figure. Name one, as in --out figure.pdf.")
            arguments["outs"] = _ShapedFiles(paths, figure_options(**given))
        command(**arguments)

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FIGURE_OPTIONS.items()
    ]
    # Typer reads a command's options from these two.
    vars(shaped)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), *added]
    )
    shaped.__annotations__ = command.__annotations__ | _FIGURE_OPTIONS
    return shaped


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
    options = paths.options if isinstance(paths, _ShapedFiles) else FigureOptions()
    warnings = []
    for path in paths or ():
        if path.suffix.lower() in tables.KINDS:
            tables.save_table(path, table)
        else:
            from workbench_core.studies import figures

            warnings += figures.save_figure(draw(figures), path, options=options)
    for warning in dict.fromkeys(warnings):
        print(f"Warning: {warning}", file=sys.stderr)

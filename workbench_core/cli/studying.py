"""What the commands for studies share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench_core.cli.output import print_table
from workbench_core.cli.progress import ProgressDisplay
from workbench_core.errors import Cancelled, InputError
from workbench_core.store import tables
from workbench_core.store.outputs import refuse_existing
from workbench_core.studies.trial_runner import TrialRunner

Seeds = Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Pairs of whole runs.")]
Quick = Annotated[bool, typer.Option("--quick", help="Speed and memory only, in under a minute.")]
TuneRate = Annotated[
    bool, typer.Option("--tune-lr", help="First find each arm's best learning rate.")
]
Outs = Annotated[
    list[Path] | None,
    typer.Option(
        "--out", metavar="FILE", help="A new figure (.svg, .pdf, .png) or table (.csv, .tex)."
    ),
]
_FIGURES = (".svg", ".pdf", ".png")


@contextmanager
def laboratory() -> Iterator[TrialRunner]:
    try:
        with ProgressDisplay() as display, TrialRunner(display.preparing) as lab:
            yield lab
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None


def check_outs(outs: list[Path] | None) -> None:
    for out in outs or ():
        refuse_existing(out)
        if out.suffix.lower() not in (*_FIGURES, *tables.KINDS):
            raise InputError(
                f"Cannot tell what {out} should be. End it in "
                f"{', '.join((*_FIGURES, *tables.KINDS))}."
            )


def write_outs(
    outs: list[Path] | None, table: Sequence[Sequence[Any]], draw: Callable[[Any], Any]
) -> None:
    """`draw` gets the module `export.figures`, which is slow to import."""
    for out in outs or ():
        if out.suffix.lower() in tables.KINDS:
            tables.save_table(out, table)
        else:
            from workbench_core.studies import figures

            figures.save_figure(draw(figures), out)


def print_cells(table: Sequence[Sequence[Any]]) -> None:
    print_table(([tables.format_cell(cell) for cell in row] for row in table[1:]), table[0])

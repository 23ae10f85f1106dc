"""`trickbench runs`, `trickbench label` and `trickbench compare`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench_core.cli.arguments import AsJson, RunFile
from workbench_core.cli.output import print_json
from workbench_core.cli.studying import Outs, check_outs, print_cells, write_outs
from workbench_core.client.library import Library, RunSummary, read_curves
from workbench_core.errors import InputError, suggest
from workbench_core.locations import user_folder
from workbench_core.store.labels import set_labels
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run import read_contents
from workbench_core.store.tables import save_table
from workbench_core.studies.overlay import AXES, differing_options, overlay

_ORDERS: dict[str, Callable[[RunSummary], Any]] = {
    "newest": lambda run: -run.modified,
    "name": lambda run: run.name.casefold(),
    "score": lambda run: (run.value is None, run.metric, -(run.value or 0)),
    "steps": lambda run: -run.steps,
}


def runs(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[FOLDER]", help="By default, the runs folder.")
    ] = None,
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="In the name, tags, note, model or tricks.")
    ] = "",
    sort: Annotated[str, typer.Option(metavar="|".join(_ORDERS), help="The order.")] = "newest",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new table (.csv, .tex).")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the runs in a folder."""
    if folder and not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    if sort not in _ORDERS:
        raise InputError(f"Cannot sort by '{sort}'. {suggest(sort, _ORDERS)}")
    found = [run for run in Library(folder or user_folder("runs")).list() if run.matches(search)]
    found.sort(key=_ORDERS[sort])
    rows = (
        [run.name, run.status, run.steps, run.value, ", ".join(run.tags), str(run.path)]
        for run in found
    )
    table: list[list[Any]] = [["Name", "Status", "Steps", "Score", "Tags", "File"], *rows]
    if out:
        refuse_existing(out)
        save_table(out, table)
    if as_json:
        print_json([asdict(run) | {"path": str(run.path)} for run in found])
    else:
        print_cells(table)


def label(
    path: RunFile,
    name: Annotated[
        str | None, typer.Option(help="The name to show. The file keeps its own.")
    ] = None,
    tags: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="In place of those it has.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="In place of the one it has.")] = None,
) -> None:
    """Give a run a name, tags or a note."""
    listed = None if tags is None else [tag.strip() for tag in tags.split(",") if tag.strip()]
    given = {
        key: value
        for key, value in (("name", name), ("tags", listed), ("note", note))
        if value is not None
    }
    if not given:
        raise InputError("Give at least one of --name, --tags and --note.")
    set_labels(path, **given)


def compare(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN.h5...", help="The runs.")],
    metric: Annotated[str, typer.Option(help="The curve to draw; by default the main one.")] = "",
    axis: Annotated[
        str, typer.Option("--by", metavar="|".join(AXES), help="What to draw it against.")
    ] = "step",
    by_seeds: Annotated[
        bool,
        typer.Option("--group-seeds", help="A mean and a band for runs that differ in seed alone."),
    ] = False,
    outs: Outs = None,
) -> None:
    """Show the options in which runs differ, and overlay their curves."""
    check_outs(outs)
    if axis not in AXES:
        raise InputError(f"Cannot draw by '{axis}'. {suggest(axis, AXES)}")
    metric = metric or read_contents(paths[0]).facts["plan"]["main_metric"]
    found = [read_curves(path, [metric]) for path in paths]
    if not any(metric in run.metrics for run in found):
        raise InputError(
            f"None of these runs has the metric '{metric}'. {suggest(metric, found[0].names)}"
        )
    print_cells(table := differing_options(found, metric))
    write_outs(
        outs,
        table,
        lambda figures: figures.curves_figure(
            overlay(found, metric, axis, by_seeds), AXES[axis], metric
        ),
    )

"""The commands `trickbench runs`, `trickbench label` and `trickbench compare`."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench_core.cli.arguments import AsJson, RunFile
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_cells, print_json
from workbench_core.client.library import Library, RunSummary, read_curves
from workbench_core.client.run_settings import (
    differing_keys,
    flat_settings,
    most_telling,
    setting_cell,
    setting_of,
    setting_order,
)
from workbench_core.errors import InputError, suggest
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.files import load_template
from workbench_core.store.labels import set_labels
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run import read_contents
from workbench_core.store.summary import Labels
from workbench_core.store.tables import save_table
from workbench_core.studies.overlay import AXES, differing_options, overlay

_SORT_KEYS: dict[str, Callable[[RunSummary], Any]] = {
    "newest": lambda run: -run.modified,
    "name": lambda run: run.name.casefold(),
    "score": lambda run: (run.value is None, run.metric, -(run.value or 0)),
    "steps": lambda run: -run.steps,
}


def runs(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="Where to look. The default is the runs folder."),
    ] = None,
    search: Annotated[
        str,
        typer.Option(
            metavar="WORDS",
            help="List only runs with all these words in their name, tags, note, model or tricks.",
        ),
    ] = "",
    sort: Annotated[
        str,
        typer.Option(
            metavar="|".join([*_SORT_KEYS, "KEY"]),
            help="The order of the list. KEY is a setting, such as train.lr.",
        ),
    ] = "newest",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the table to this new file (.csv, .tex)."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the runs in a folder, with the settings in which they differ."""
    if folder and not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    all_runs = Library(folder or user_folder("runs")).list()
    order = _order_by(sort, all_runs)
    found = sorted((run for run in all_runs if run.matches(search)), key=order)
    settings = [run.settings for run in found]
    differing = differing_keys(settings)
    if out:
        refuse_existing(out)
        save_table(out, _table(found, _with_sort_key(differing, sort)))
    if as_json:
        print_json([asdict(run) | {"path": str(run.path)} for run in found])
        return
    shown = _with_sort_key(most_telling(differing, settings), sort)
    print_cells(_table(found, shown))
    if set(differing) - set(shown):
        print("More settings differ. Narrow the list with --search, or use --out.", file=sys.stderr)


def _order_by(sort: str, all_runs: list[RunSummary]) -> Callable[[RunSummary], Any]:
    if sort in _SORT_KEYS:
        return _SORT_KEYS[sort]
    known = flat_settings(load_template("starter").to_table())
    for run in all_runs:
        known |= run.settings
    if sort not in known:
        raise InputError(f"Cannot sort by '{sort}'. {suggest(sort, [*_SORT_KEYS, *known])}")
    return lambda run: setting_order(setting_of(run.settings, sort))


def _with_sort_key(keys: list[str], sort: str) -> list[str]:
    """The setting that the list is sorted by always has a column."""
    return keys if sort in keys or sort in _SORT_KEYS else [sort, *keys]


def _table(found: list[RunSummary], keys: list[str]) -> list[list[object]]:
    """The settings come last, so that a script finds the other columns in fixed places."""
    table: list[list[object]] = [["Name", "Status", "Steps", "Score", "Tags", "File", *keys]]
    for run in found:
        cells = [setting_cell(setting_of(run.settings, key)) for key in keys]
        tags = ", ".join(run.tags)
        table.append([run.name, run.status, run.steps, run.value, tags, str(run.path), *cells])
    return table


def label(
    path: RunFile,
    name: Annotated[
        str | None, typer.Option(help="The name to show for the run. The file is not renamed.")
    ] = None,
    tags: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Tags that replace the run's tags.")
    ] = None,
    note: Annotated[str | None, typer.Option(help="A note that replaces the run's note.")] = None,
) -> None:
    """Give a run a name, tags or a note."""
    labels: Labels = {}
    if name is not None:
        labels["name"] = name
    if tags is not None:
        labels["tags"] = [tag.strip() for tag in tags.split(",") if tag.strip()]
    if note is not None:
        labels["note"] = note
    if not labels:
        raise InputError("Give at least one of --name, --tags and --note.")
    set_labels(path, **labels)


def compare(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN.h5...", help="The runs to compare.")],
    metric: Annotated[
        str, typer.Option(help="The metric to draw. The default is the task's main metric.")
    ] = "",
    axis: Annotated[
        str, typer.Option("--by", metavar="|".join(AXES), help="The horizontal axis.")
    ] = "step",
    by_seeds: Annotated[
        bool,
        typer.Option(
            "--group-seeds", help="Draw runs that differ only in their seed as a mean and a band."
        ),
    ] = False,
    outs: OutFiles = None,
) -> None:
    """Show the options in which runs differ, and overlay their curves."""
    check_out_files(outs)
    if axis not in AXES:
        raise InputError(f"Cannot draw by '{axis}'. {suggest(axis, AXES)}")
    metric = metric or read_contents(paths[0]).facts["plan"]["main_metric"]
    curves = [read_curves(path, [metric]) for path in paths]
    if not any(metric in run.metrics for run in curves):
        raise InputError(
            f"None of these runs has the metric '{metric}'. {suggest(metric, curves[0].names)}"
        )
    table = differing_options(curves, metric)
    print_cells(table)
    write_out_files(
        outs,
        table,
        lambda figures: figures.curves_figure(
            overlay(curves, metric, axis, by_seeds), AXES[axis], metric
        ),
    )

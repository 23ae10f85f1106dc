"""`trickbench export`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import RunFile, Trust, run_experiment
from workbench_core.cli.asking import ask_here
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.store.outputs import refuse_existing


def export(
    path: RunFile,
    kind: Annotated[
        str, typer.Option("--to", metavar="KIND", help=f"One of: {', '.join(EXPORTS)}.")
    ],
    out: Annotated[Path, typer.Option(metavar="PATH", help="A new file.")],
    trust: Trust = False,
) -> None:
    """Write a run as a plain script, as weights or as a graph."""
    if kind not in EXPORTS:
        raise InputError(f"Cannot export to '{kind}'. {suggest(kind, EXPORTS)}")
    refuse_existing(out)
    answer = ask_here("export", run_experiment(path, trust), run=str(path), kind=kind, out=str(out))
    print("\n".join([*(f"Wrote {file}" for file in answer["files"]), *answer["notes"]]))

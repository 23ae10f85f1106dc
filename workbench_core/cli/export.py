"""The command `trickbench export`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import Code, DataPlaces, RunFile, Trust
from workbench_core.cli.backend_calls import handle_here
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.exports import EXPORTS
from workbench_core.spec.protocol.exports import ExportRequest
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run_code import running_code_of


def export(
    path: RunFile,
    kind: Annotated[
        str, typer.Option("--to", metavar="KIND", help=f"One of: {', '.join(EXPORTS)}.")
    ],
    out: Annotated[Path, typer.Option(metavar="PATH", help="The new file or folder to write.")],
    data: DataPlaces = None,
    trust: Trust = False,
    code: Code = None,
) -> None:
    """Export a run as a plain PyTorch script, as weights, as a graph or as a report."""
    if kind not in EXPORTS:
        raise InputError(f"Cannot export to '{kind}'. {suggest(kind, EXPORTS)}")
    refuse_existing(out)
    with running_code_of(path, trust=trust, code=code, data=data or ()):
        result = handle_here(ExportRequest(path, kind, out, data=tuple(data or ())))
    for file in result.files:
        print(f"Wrote {file}")
    for note in result.notes:
        print(note)

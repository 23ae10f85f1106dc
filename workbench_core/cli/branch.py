"""The command `trickbench branch`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import Code, DataPlaces, RunFile, Settings, Trust
from workbench_core.cli.training import OnHost, train_here, train_on_host
from workbench_core.errors import InputError
from workbench_core.spec.experiment.files import parse_settings
from workbench_core.spec.experiment.own_code.choices import choosing
from workbench_core.store.ticket import host_of
from workbench_core.studies.branch import make_branch


def branch(
    path: RunFile,
    step: Annotated[
        int, typer.Option("--at", metavar="STEP", help="The last step shared with the parent.")
    ],
    out: Annotated[Path, typer.Option(metavar="NEW.h5", help="The new run file.")],
    settings: Settings = None,
    data: DataPlaces = None,
    host: OnHost = None,
    trust: Trust = False,
    code: Code = None,
) -> None:
    """Continue from any step of a run, with changes. Steps between checkpoints are replayed."""
    make_branch(path, step, parse_settings(settings or []), out)
    try:
        with choosing(out, code):
            if host is None:
                train_here(out, None, trust, data or ())
            else:
                train_on_host(host, out, None, trust, data or ())
    except InputError:
        # It was refused before its first step, so the file is only a copy of the parent.
        if host_of(out) is None:
            out.unlink(missing_ok=True)
        raise

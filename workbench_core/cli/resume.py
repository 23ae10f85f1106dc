"""The command `trickbench resume`."""

import sys
from typing import Annotated

import typer

from workbench_core.cli.arguments import Code, DataPlaces, RunFile, Trust
from workbench_core.cli.training import OnHost, is_first_rank, train_here, train_on_host
from workbench_core.spec.experiment.own_code.choices import choosing
from workbench_core.spec.experiment.watched import refuse_watched
from workbench_core.store.run import read_contents
from workbench_core.store.ticket import refuse_run_on_host


def resume(
    path: RunFile,
    data: DataPlaces = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            metavar="DEVICE",
            help="Another device, such as auto, cpu or cuda:1.",
        ),
    ] = None,
    host: OnHost = None,
    trust: Trust = False,
    code: Code = None,
) -> None:
    """Continue a stopped or killed run from its last checkpoint."""
    if is_first_rank():
        refuse_run_on_host(path)
        facts = read_contents(path).facts
        refuse_watched(facts)
        if facts["status"] == "finished":
            print(f"{path} has already finished; there is nothing to resume.", file=sys.stderr)
    with choosing(path, code):
        if host is None:
            train_here(path, None, trust, data or (), device)
        else:
            train_on_host(host, path, None, trust, data or (), device)

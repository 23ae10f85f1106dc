"""The commands `trickbench hosts`, `attach` and `serve`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from workbench_core.cli.arguments import AsJson
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.training import follow_on_host
from workbench_core.client.hosts.known import remove_host, save_host, saved_hosts
from workbench_core.client.hosts.server.serve import serve as serve_laptop
from workbench_core.client.hosts.worker import HostWorker, forget_host
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.store.ticket import host_of, runs_on_hosts


def hosts(
    action: Annotated[Literal["list", "add", "remove"], typer.Argument()] = "list",
    name: Annotated[str | None, typer.Argument(metavar="[HOST]", help="As ssh takes it.")] = None,
    program: Annotated[
        str,
        typer.Option(metavar="PATH", help="Where trickbench is on the host, if not on its PATH."),
    ] = "",
    as_json: AsJson = False,
) -> None:
    """List, add or remove saved hosts. --on also takes a host that is not saved."""
    if (name is None) != (action == "list") or (program and action != "add"):
        raise InputError("Write 'hosts', 'hosts add HOST [--program PATH]' or 'hosts remove HOST'.")
    if name is not None and action == "add":
        save_host(name, program)
    elif name is not None:
        remove_host(name)
    saved = saved_hosts()
    if as_json:
        print_json([{"name": host, "program": path} for host, path in saved.items()])
    elif saved:
        print_table(
            ((host, path or "trickbench") for host, path in saved.items()), ("host", "program")
        )
    else:
        print("No host is saved. Add one with: trickbench hosts add HOST")


def attach(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[RUN.h5]", help="Without one, the runs on hosts are listed."),
    ] = None,
    forget: Annotated[
        bool,
        typer.Option(
            "--forget", help="Give up on a host that is gone. A run that trains there goes on."
        ),
    ] = False,
) -> None:
    """Catch up with a run that is on a host, follow it to its end, and bring it home."""
    if path is None and forget:
        raise InputError("--forget needs the run whose host is gone. Name its file.")
    if path is None:
        _list_runs_on_hosts()
    elif forget:
        forget_host(path)
        print(f"{path} keeps what has arrived, and no longer waits for its host.")
    else:
        follow_on_host(path, HostWorker.attach(path))


def _list_runs_on_hosts() -> None:
    folders = dict.fromkeys([user_folder("runs"), Path.cwd()])
    runs = [run for folder in folders for run in runs_on_hosts(folder)]
    if runs:
        print_table(((str(run), host_of(run) or "") for run in runs), ("run", "host"))
    else:
        print("No run in the runs folder or in the current folder is on a host.")


def serve() -> None:
    """Answer another machine's Trickbench. --on starts this through ssh; it opens no port."""
    serve_laptop()

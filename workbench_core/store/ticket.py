"""The note in a run's live folder that says on which host the run is, until it has come home."""

import json
import os
import shlex
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.experiment.own_code.record import GitState
from workbench_core.spec.protocol.messages import Message
from workbench_core.store.disk import replace_file
from workbench_core.store.live_folder import LiveFolder


class Ticket(Message):
    """All that it takes to find a run on its host again, and to bring it home."""

    host: str
    job: str
    folder: str
    """The job's folder on the host."""
    name: str
    """The name of the run file in that folder."""
    moves: dict[str, str]
    """The paths on this machine, by those on the host."""
    outputs: dict[str, str]
    """The folders that tricks were told to write into, by their names in the job's folder."""
    git: GitState | None


def read_ticket(run: Path) -> Ticket | None:
    file = LiveFolder(run).ticket
    try:
        return Ticket.model_validate(json.loads(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        raise InputError(
            f"{file} cannot be read. It says on which host the run is. Restore it from a copy, or "
            "delete it to go on without the host."
        ) from None


def write_ticket(run: Path, ticket: Ticket) -> None:
    """The caller holds the run's lock."""
    folder = LiveFolder(run)
    with folder.staging.open("wb") as file:
        file.write(ticket.to_line())
        file.flush()
        os.fsync(file.fileno())
    replace_file(folder.staging, folder.ticket)


def remove_ticket(run: Path) -> None:
    LiveFolder(run).ticket.unlink(missing_ok=True)


def host_of(run: Path) -> str | None:
    """The host that the run is on, whether or not anything here is attached to it."""
    ticket = read_ticket(run)
    return ticket.host if ticket else None


def runs_on_hosts(folder: Path) -> list[Path]:
    """The runs in a folder that have not come home. One that has just left has no file yet."""
    runs = (live.with_suffix("") for live in sorted(folder.glob("*.live")))
    return [run for run in runs if LiveFolder(run).ticket.exists()]


def how_to_attach(run: Path) -> str:
    return f"Follow it and bring it home with: trickbench attach {shlex.quote(str(run))}"


def refuse_run_on_host(run: Path) -> None:
    if host := host_of(run):
        raise InputError(f"{run} is on {host}, and may still be training. {how_to_attach(run)}")

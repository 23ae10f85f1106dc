"""Carries pause, continue, step and stop from any viewer to the run's writer."""

from pathlib import Path
from typing import cast, get_args

from workbench_core.experiment.records import Command
from workbench_core.store.live_folder import LiveFolder


def send_command(run: Path, command: Command) -> bool:
    """False if the run has no writer, or is not ours to control."""
    folder = LiveFolder(run)
    if not folder.has_writer():
        return False
    try:
        with folder.commands.open("ab") as file:
            file.write(f"{command}\n".encode())
    except OSError:
        return False
    return True


class CommandInbox:
    def __init__(self, folder: LiveFolder) -> None:
        folder.commands.write_bytes(b"")
        self._file = folder.commands.open("rb", buffering=0)
        self._unfinished = b""

    def take(self) -> list[Command]:
        *lines, self._unfinished = (self._unfinished + self._file.read(4096)).split(b"\n")
        words = (line.decode("ascii", "replace") for line in lines)
        return [cast(Command, word) for word in words if word in get_args(Command)]

    def close(self) -> None:
        self._file.close()

"""Carries pause, continue, step, stop and a new learning rate from a viewer to the run's writer."""

import re
from pathlib import Path
from typing import get_args

from workbench_core.spec.experiment.records import Command
from workbench_core.store.live_folder import LiveFolder

_RATE_COMMAND = re.compile(r"lr \d+(\.\d+)?(e[-+]\d+)?")


def rate_command(rate: float) -> str:
    """The command that sets the learning rate."""
    return f"lr {rate!r}"


def send_command(run: Path, command: Command | str) -> bool:
    """Returns False if the run has no writer, or if this user may not write to its folder."""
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
    """The writer's end of the commands file. Commands sent to an earlier session are dropped."""

    def __init__(self, folder: LiveFolder) -> None:
        folder.commands.write_bytes(b"")
        self._file = folder.commands.open("rb", buffering=0)
        self._unfinished = b""

    def take(self) -> list[str]:
        """The commands since the last call. Lines that are not commands are ignored."""
        *lines, self._unfinished = (self._unfinished + self._file.read(4096)).split(b"\n")
        commands = []
        for line in lines:
            text = line.decode("ascii", "replace")
            if text in get_args(Command) or _RATE_COMMAND.fullmatch(text):
                commands.append(text)
        return commands

    def close(self) -> None:
        self._file.close()

"""Carries pause, continue, step, stop and a new rate from any viewer to the run's writer."""

import re
from pathlib import Path
from typing import get_args

from workbench_core.spec.experiment.records import Command
from workbench_core.store.live_folder import LiveFolder

_RATE = re.compile(r"lr \d+(\.\d+)?(e[-+]\d+)?")


def rate_command(rate: float) -> str:
    return f"lr {rate!r}"


def send_command(run: Path, command: Command | str) -> bool:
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

    def take(self) -> list[str]:
        *lines, self._unfinished = (self._unfinished + self._file.read(4096)).split(b"\n")
        words = (line.decode("ascii", "replace") for line in lines)
        return [word for word in words if word in get_args(Command) or _RATE.fullmatch(word)]

    def close(self) -> None:
        self._file.close()

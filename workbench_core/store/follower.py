"""Follows a run's records, whoever writes them: first the file, then its journal."""

from pathlib import Path

from workbench_core.spec.experiment.records import Fact, Record, Reset, event
from workbench_core.store import hdf5
from workbench_core.store.journal import read_journal
from workbench_core.store.live_folder import LiveFolder


class Follower:
    """Holds no file open between polls, so it never stands in the writer's way."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.session: str | None = None
        self.live = False
        """Whether the run had a writer at the last poll. If not, that poll read everything."""
        self._folder = LiveFolder(path)
        self._identity: tuple[int, ...] | None = None
        self._offset = 0
        self._status = ""

    def poll(self) -> list[Record]:
        """The records since the last call; a `Reset` and all of them if the file was replaced."""
        records: list[Record] = []
        self.live = self._folder.has_writer()
        while True:
            identity = self._identify()
            if identity is None or identity != self._identity:
                with hdf5.reading(self.path) as file:
                    records = [Reset(), *hdf5.read_records(file)]
                    self.session = hdf5.read_session(file)
                self._identity, self._offset = identity, 0
            records += self._read_journal()
            if self._identify() == identity:  # Else the journal was folded in as we read.
                break
        for record in records:
            if isinstance(record, Fact) and record.name == "status":
                self._status = record.value
        if self._status == "running" and not self.live:
            self.live = self._folder.has_writer()  # It may have started while we read.
            if not self.live:
                self._status = "interrupted"
                records.append(Fact("status", self._status))
                if self.session and not self._folder.journal(self.session).exists():
                    records.append(event(0, "warning", self._parted()))
        return records

    def _parted(self) -> str:
        return (
            f"This run's latest records belong in {self._folder.path}, and are not there. If the "
            "file was moved or renamed, do the same to its .live folder; or resume, and those "
            "steps are taken again."
        )

    def _read_journal(self) -> list[Record]:
        if self.session is None:
            return []
        try:
            records, self._offset = read_journal(self._folder.journal(self.session), self._offset)
        except OSError:
            return []
        return records

    def _identify(self) -> tuple[int, ...] | None:
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_size

"""Follows a run's records, whoever writes them: first the file, and then its journal."""

from pathlib import Path

from workbench_core.spec.experiment.records import Fact, Record, Reset, event
from workbench_core.store import hdf5
from workbench_core.store.journal import read_journal
from workbench_core.store.live_folder import LiveFolder


class Follower:
    """Reads a run as it grows. It keeps no file open between polls, to let the writer rename."""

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
        """The records since the last call. If the file was replaced: a `Reset`, and all records."""
        self.live = self._folder.has_writer()
        records = self._read_new_records()
        for record in records:
            if isinstance(record, Fact) and record.name == "status":
                self._status = record.value
        if self._status == "running" and not self.live:
            self.live = self._folder.has_writer()  # A writer may have started while we read.
            if not self.live and self._folder.ticket.exists():
                self._status = "detached"
                records.append(Fact("status", self._status))
            elif not self.live:
                self._status = "interrupted"
                records.append(Fact("status", self._status))
                if self.session and not self._folder.journal(self.session).exists():
                    records.append(event(0, "warning", self._missing_journal_warning()))
        return records

    def _read_new_records(self) -> list[Record]:
        records: list[Record] = []
        while True:
            identity = self._identify()
            if identity is None and self._identity is not None and self.live:
                return self._read_journal()  # The file was renamed. Its writer will put it back.
            if identity is None or identity != self._identity:
                with hdf5.reading(self.path) as file:
                    records = [Reset(), *hdf5.read_records(file)]
                    self.session = hdf5.read_session(file)
                self._identity = identity
                self._offset = 0
            records += self._read_journal()
            # If the writer merged the journal into a new file meanwhile, read that file instead.
            if self._identify() == identity:
                return records

    def _missing_journal_warning(self) -> str:
        return (
            f"This run's latest records belong in {self._folder.path}, and are not there. If the "
            "file was moved or renamed, do the same to its .live folder. Otherwise resume the "
            "run, which takes those steps again."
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
        """A value that changes when the file is replaced, or None if there is no file."""
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_size

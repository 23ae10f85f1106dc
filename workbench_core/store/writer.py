"""The one writer of a run. It appends beside the file, and replaces the file only by rename."""

import errno
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import h5py

from workbench_core.errors import InputError, RunFailed, TrickbenchError
from workbench_core.spec.experiment.records import Fact, Rows, Status, event
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.store import hdf5
from workbench_core.store.checkpoints import StoredCheckpoint, list_checkpoints, result_in
from workbench_core.store.commands import CommandInbox
from workbench_core.store.contents import RunContents
from workbench_core.store.disk import explain, replacing_hdf5
from workbench_core.store.follower import Follower
from workbench_core.store.journal import JournalWriter
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock

_RESERVE_BYTES = 32 * 1024


class RunWriter:
    """Entering takes the lock; `begin` starts a session and `end` folds it into the file."""

    def __init__(self, path: Path, *, new: bool) -> None:
        self.path = path.resolve()
        self.inbox: CommandInbox
        self._journal: JournalWriter
        self._new = new
        self._folder = LiveFolder(path)
        self._lock = WriterLock(self._folder.lock)
        self._session = secrets.token_hex(8)
        self._open_files = ExitStack()
        self._keep = 1

    def __enter__(self) -> Self:
        with self._disk_errors(InputError):
            self.refuse_existing()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self._lock.acquire():
                raise InputError(
                    f"{self.path} is being written by another process. Stop that run first, "
                    "or choose another file."
                )
            try:
                self.refuse_existing()  # Again, now that nobody else can create it.
            except InputError:
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()
        for unused in (self._folder.commands, self._folder.journal(self._session)):
            with suppress(OSError):
                if not unused.stat().st_size and not self.path.exists():
                    unused.unlink()
        with suppress(OSError):  # Windows removes only files that are closed.
            self._folder.lock.unlink()
        self._lock.release()
        with suppress(OSError):  # Records that are not folded in yet keep the folder.
            self._folder.path.rmdir()

    @classmethod
    def tidy(cls, path: Path) -> None:
        """Remove what a kill left beside a finished run, after all of it was folded in."""
        if LiveFolder(path).path.exists():
            with suppress(InputError), cls(path, new=False) as writer:
                writer._clear_folder()

    def begin(self, contents: RunContents, keep_checkpoints: int, upto: int = 0) -> None:
        """Write `contents` and the checkpoints up to step `upto` as a running run."""
        self._keep = keep_checkpoints
        contents.facts["status"] = "running"
        earlier = [] if self._new else list_checkpoints(self.path)
        journal = self._folder.journal(self._session)
        with self._disk_errors(InputError):
            if self._new:
                self._set_orphans_aside(contents)
            self.inbox = CommandInbox(self._folder)
            self._open_files.callback(self.inbox.close)
            self._journal = JournalWriter(journal)
            self._open_files.callback(self._journal.close)
            self._replace_file(contents, [c for c in earlier if c.step <= upto], self._session)
        with self._disk_errors(RunFailed):
            self._clear_folder(self._folder.commands, journal)
            self._folder.reserve.write_bytes(bytes(_RESERVE_BYTES))

    def create(self, contents: RunContents, checkpoints: list[StoredCheckpoint]) -> None:
        """Write a stopped run in one go, from another run's records and checkpoints."""
        contents.facts["status"] = "stopped"
        with self._disk_errors(InputError):
            self._set_orphans_aside(contents)
            self._replace_file(contents, checkpoints, None)

    def append(self, records: Iterable[Rows | Fact]) -> None:
        with self._disk_errors(RunFailed):
            self._journal.append(records)

    def checkpoint(self, step: int, state: CheckpointState) -> None:
        with self._disk_errors(RunFailed):
            self._journal.sync()  # A checkpoint must never be ahead of the records.
            path = self._folder.checkpoint(self._session, step)
            with replacing_hdf5(path, self._folder.draft) as file:
                file.attrs["format_version"] = hdf5.FORMAT_VERSION
                hdf5.write_tree(file.create_group(f"checkpoints/{step}"), state)
            for _, old in sorted(self._folder.checkpoints(self._session).items())[: -self._keep]:
                old.unlink()

    def end(self, status: Status, last_records: Iterable[Rows | Fact] = ()) -> None:
        """Fold the journal and the checkpoints into the run file."""
        with self._disk_errors(RunFailed):
            self._folder.reserve.unlink(missing_ok=True)  # Room to record even a full disk.
            self._journal.append(last_records)
            if status == "failed":
                self._journal.append([Fact("status", status)])
            contents = RunContents(Follower(self.path).poll())
            contents.facts["status"] = status
            self._replace_file(contents, list_checkpoints(self.path), None)
            self._open_files.close()
            self._clear_folder()

    def _replace_file(
        self, contents: RunContents, checkpoints: list[StoredCheckpoint], session: str | None
    ) -> None:
        with replacing_hdf5(self.path, self._folder.draft) as file:
            hdf5.write_contents(file, contents, session)
            kept = [c.step for c in checkpoints[-self._keep :] if _copy_checkpoint(c, file)]
            if session is None and checkpoints and checkpoints[-1].step not in kept:
                raise OSError(errno.EIO, "its last checkpoint does not read back")
            if kept:
                # Hard links: the weights are stored once, under both names.
                for name, weights in result_in(file[f"checkpoints/{kept[-1]}"]).items():
                    file["weights" if name == "main" else f"models/{name}/weights"] = weights

    def _set_orphans_aside(self, contents: RunContents) -> None:
        """Records beside no file belong to a killed run whose file was moved away."""
        for journal in self._folder.path.glob("*.journal"):
            if journal.stat().st_size:
                aside = self._folder.path.with_name(f"{self._folder.path.name}.{journal.stem}")
                aside.mkdir(exist_ok=True)
                for path in list(self._folder.path.glob(f"{journal.stem}.*")):
                    path.replace(aside / path.name)
                text = f"Records of an earlier run of this name were moved to {aside}."
                contents.add([event(0, "warning", text)])

    def _clear_folder(self, *keep: Path) -> None:
        for path in self._folder.path.iterdir():
            if path not in (self._folder.lock, *keep):
                with suppress(OSError):
                    path.unlink()

    def refuse_existing(self) -> None:
        if self._new and self.path.exists():
            raise InputError(
                f"{self.path} already exists, and a run is never overwritten. Choose another "
                "name, or continue that run with 'trickbench resume'."
            )

    @contextmanager
    def _disk_errors(self, kind: type[TrickbenchError]) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            after = " Then resume the run." if kind is RunFailed else ""
            raise kind(explain(error, self.path) + after) from error


def _copy_checkpoint(checkpoint: StoredCheckpoint, file: h5py.File) -> bool:
    """False if it is damaged: an old checkpoint must not cost the run its newer ones."""
    name = f"checkpoints/{checkpoint.step}"
    try:
        with checkpoint.group() as group:
            file.copy(group, name)
    except InputError:
        file.pop(name, None)
        return False
    return True

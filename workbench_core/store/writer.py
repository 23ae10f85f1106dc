"""The one writer of a run. It appends beside the file, and replaces the file only by rename."""

import errno
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Self

import h5py

from workbench_core.errors import InputError, RunFailed, TrickbenchError
from workbench_core.spec.experiment.records import Fact, Rows, Status, event
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.store import hdf5
from workbench_core.store.checkpoints import (
    StoredCheckpoint,
    list_checkpoints,
    result_in,
    weights_path,
)
from workbench_core.store.commands import CommandInbox
from workbench_core.store.contents import RunContents
from workbench_core.store.disk import explain_write_error, replacing_hdf5
from workbench_core.store.follower import Follower
from workbench_core.store.hdf5_values import write_tree
from workbench_core.store.journal import JournalWriter
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import WriterLock
from workbench_core.store.ticket import refuse_run_on_host

_RESERVE_BYTES = 32 * 1024


class RunWriter:
    """Writes one session of a run, which is one stretch of training, new or resumed.

    Entering it takes the run's lock. After `begin`, records and checkpoints go into the live
    folder, and `end` merges them into the run file.
    """

    def __init__(self, path: Path, *, new: bool, for_host: bool = False) -> None:
        """Only a writer `for_host` may have a run that is on a host, since it writes for that."""
        self.path = path.resolve()
        self.inbox: CommandInbox
        self._journal: JournalWriter
        self._new = new
        self._for_host = for_host
        self._folder = LiveFolder(path)
        self._lock = WriterLock(self._folder.lock)
        self._session = secrets.token_hex(8)
        self._open_files = ExitStack()
        self._checkpoints_to_keep = 1
        self._first_contents = RunContents()
        """What the run file held when the session began."""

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
                if not self._for_host:
                    refuse_run_on_host(self.path)
            except InputError:
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        self._open_files.close()
        # If the run file was never written, the empty files that `begin` made can go.
        for unused in (self._folder.commands, self._folder.journal(self._session)):
            with suppress(OSError):
                if not unused.stat().st_size and not self.path.exists():
                    unused.unlink()
        self._lock.remove()
        with suppress(OSError):  # It stays if it holds records that are not merged yet.
            self._folder.path.rmdir()

    @classmethod
    def remove_leftovers(cls, path: Path) -> None:
        """Removes the live folder of a run that was killed just after it had finished."""
        if LiveFolder(path).path.exists():
            with suppress(InputError), cls(path, new=False) as writer:
                writer._clear_folder()

    def begin(self, contents: RunContents, keep_checkpoints: int, last_step: int = 0) -> None:
        """Starts the session, with `contents` and the checkpoints up to `last_step` in the file."""
        self._checkpoints_to_keep = keep_checkpoints
        contents.facts["status"] = "running"
        existing = [] if self._new else list_checkpoints(self.path)
        kept = [checkpoint for checkpoint in existing if checkpoint.step <= last_step]
        journal = self._folder.journal(self._session)
        with self._disk_errors(InputError):
            if self._new:
                self._set_orphans_aside(contents)
            self.inbox = CommandInbox(self._folder)
            self._open_files.callback(self.inbox.close)
            self._journal = JournalWriter(journal)
            self._open_files.callback(self._journal.close)
            self._replace_file(contents, kept, self._session)
            self._first_contents = deepcopy(contents)
        with self._disk_errors(RunFailed):
            self._clear_folder(keep=[self._folder.commands, journal])
            self._folder.reserve.write_bytes(bytes(_RESERVE_BYTES))

    def create(self, contents: RunContents, checkpoints: list[StoredCheckpoint]) -> None:
        """Writes a stopped run in one go, from another run's records and checkpoints."""
        contents.facts["status"] = "stopped"
        with self._disk_errors(InputError):
            self._set_orphans_aside(contents)
            self._replace_file(contents, checkpoints, None)

    def replace(self, contents: RunContents, checkpoints: list[StoredCheckpoint]) -> None:
        """Writes the whole run in one go, as it is in a copy that another machine has trained."""
        self._checkpoints_to_keep = len(checkpoints)
        with self._disk_errors(RunFailed):
            self._replace_file(contents, checkpoints, None)
            self._open_files.close()
            self._clear_folder()

    def append(self, records: Iterable[Rows | Fact]) -> None:
        with self._disk_errors(RunFailed):
            self._journal.append(records)

    def checkpoint(self, step: int, state: CheckpointState) -> None:
        """Writes a checkpoint into the live folder, and removes the oldest ones there."""
        with self._disk_errors(RunFailed):
            self._restore_missing_file()
            self._journal.sync()  # A checkpoint must never be ahead of the records.
            path = self._folder.checkpoint(self._session, step)
            with replacing_hdf5(path, self._folder.staging) as file:
                file.attrs["format_version"] = hdf5.FORMAT_VERSION
                write_tree(file.create_group(f"checkpoints/{step}"), state)
            files = self._folder.checkpoints(self._session)
            for old_step in sorted(files)[: -self._checkpoints_to_keep]:
                with suppress(PermissionError):  # On Windows, a reader has it open. It goes later.
                    files[old_step].unlink()

    def end(self, status: Status, last_records: Iterable[Rows | Fact] = ()) -> None:
        """Merges the journal and the checkpoints into the run file."""
        with self._disk_errors(RunFailed):
            self._folder.reserve.unlink(missing_ok=True)  # Makes room, in case the disk is full.
            self._restore_missing_file()
            self._journal.append(last_records)
            if status == "failed":  # The journal says so too, in case the merge fails as well.
                self._journal.append([Fact("status", status)])
            contents = RunContents(Follower(self.path).poll())
            contents.facts["status"] = status
            self._replace_file(contents, list_checkpoints(self.path), None)
            self._open_files.close()
            self._clear_folder()

    def _restore_missing_file(self) -> None:
        """Writes the run file again if it was renamed or deleted, since the journal needs it."""
        if self.path.exists():
            return
        if not self._folder.path.exists():
            raise RunFailed(
                f"{self.path} and its .live folder were moved or deleted during training. If they "
                "were moved, the run is there up to its last checkpoint: resume it by its new name."
            )
        self._replace_file(self._first_contents, [], self._session)
        text = (
            f"The run's file was renamed, moved or deleted during training. The result is in "
            f"{self.path}, which was written again. The moved file lacks the latest steps."
        )
        self._journal.append([event(0, "warning", text)])

    def _replace_file(
        self, contents: RunContents, checkpoints: list[StoredCheckpoint], session: str | None
    ) -> None:
        with replacing_hdf5(self.path, self._folder.staging) as file:
            hdf5.write_contents(file, contents, session)
            kept = []
            for checkpoint in checkpoints[-self._checkpoints_to_keep :]:
                if _copy_checkpoint(checkpoint, file):
                    kept.append(checkpoint.step)
            if session is None and checkpoints and checkpoints[-1].step not in kept:
                raise OSError(errno.EIO, "its last checkpoint does not read back")
            if kept:
                # Hard links: the weights are stored once, under both names.
                for name, weights in result_in(file[f"checkpoints/{kept[-1]}"]).items():
                    file[weights_path(name)] = weights

    def _set_orphans_aside(self, contents: RunContents) -> None:
        """Saves a journal that has no run file: a killed run left it, and its file was moved."""
        for journal in self._folder.path.glob("*.journal"):
            if journal.stat().st_size:
                aside = self._folder.path.with_name(f"{self._folder.path.name}.{journal.stem}")
                aside.mkdir(exist_ok=True)
                for path in list(self._folder.path.glob(f"{journal.stem}.*")):
                    path.replace(aside / path.name)
                text = f"Records of an earlier run of this name were moved to {aside}."
                contents.add([event(0, "warning", text)])

    def _clear_folder(self, keep: Sequence[Path] = ()) -> None:
        for path in self._folder.path.iterdir():
            if path not in (self._folder.lock, self._folder.ticket, *keep):
                with suppress(OSError):
                    path.unlink()

    def refuse_existing(self) -> None:
        """Raises `InputError` if this is to be a new run, and its file exists."""
        if self._new and self.path.exists():
            raise InputError(
                f"{self.path} already exists, and a run is never overwritten. Choose another "
                "name, or continue that run with 'trickbench resume'."
            )

    @contextmanager
    def _disk_errors(self, kind: type[TrickbenchError]) -> Iterator[None]:
        """Turns an `OSError` in the block into an error of that kind, with advice."""
        try:
            yield
        except OSError as error:
            message = explain_write_error(error, self.path)
            if kind is RunFailed:
                message += " Then resume the run."
            raise kind(message) from error


def _copy_checkpoint(checkpoint: StoredCheckpoint, file: h5py.File) -> bool:
    """Returns False if it is damaged. A damaged old checkpoint must not fail the whole write."""
    name = f"checkpoints/{checkpoint.step}"
    try:
        with checkpoint.group() as group:
            file.copy(group, name)
    except InputError:
        file.pop(name, None)
        return False
    return True

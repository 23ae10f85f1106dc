"""Stands in for the writer of a run that trains on a host, and brings the run home at its end.

The relay writes an ordinary journal and reads an ordinary commands file, so viewers need not know
where the run trains. It asks the host for records by position, so a cut loses and doubles none.
"""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import Done, Follow, JobState, News, Remove
from workbench_core.client.hosts.paths import HomePaths
from workbench_core.client.hosts.transfer import download_results
from workbench_core.errors import InputError, RunFailed, error_of
from workbench_core.spec.experiment.records import Fact, Record, Reset, Status, event
from workbench_core.spec.protocol.facts import HostState
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower
from workbench_core.store.journal import decode_records
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.places import location_of
from workbench_core.store.run import open_run, read_contents
from workbench_core.store.ticket import Ticket, remove_ticket
from workbench_core.store.writer import RunWriter

_POLL_SECONDS = 0.1


@dataclass
class Relay:
    """Follows one job. `writer` holds the lock of the run on this machine."""

    connection: Connection
    writer: RunWriter
    ticket: Ticket
    on_start: Callable[[], None]
    """Is called once the run file exists here."""
    wants_stop: Callable[[], bool]

    def __post_init__(self) -> None:
        beside_run = {f"{self.ticket.folder}/": f"{self.writer.path.parent}{os.sep}"}
        self._home = HomePaths(self.ticket.moves | beside_run)
        self._session: str | None = None
        """The host's name for its journal. None until the run has begun here."""

    def follow_to_end(self) -> Status:
        """Returns once the run is home and the host is tidy. Raises the run's error."""
        state = self._follow()
        if state is None:
            return self._without_job()
        was_refused = state.failure is not None and not state.started
        status = None if was_refused else self._bring_home()
        self.connection.call(Remove(job=self.ticket.job), Done)
        remove_ticket(self.writer.path)
        host = self.ticket.host
        if failure := state.failure:
            text = f"On {host}: {self._home.in_text(failure.error)}"
            raise error_of(text, failure.exit_status, failure.key)
        if status == "failed":  # The host had no room to note the error anywhere but in the run.
            raise RunFailed(f"On {host}: {open_run(self.writer.path).error}")
        if status is None or status == "running":
            raise RunFailed(
                f"The run's process on {host} ended without warning, perhaps because its disk is "
                "full, or the machine was restarted or ends a user's processes at logout."
            )
        return status

    def _follow(self) -> JobState | None:
        offset = 0
        last_progress = None
        self.connection.on_change = self._record_connection
        try:
            while True:
                news = self.connection.call(self._next_call(offset), News)
                if news.state is None or news.over:
                    return news.state
                offset = news.offset
                if news.session is not None:
                    self._record(news)
                elif news.state.progress != last_progress:
                    last_progress = news.state.progress
                    self.connection.progress(*last_progress)
                self.connection.pause(_POLL_SECONDS)
        finally:
            self.connection.on_change = lambda: None

    def _next_call(self, offset: int) -> Follow:
        commands = self.writer.inbox.take() if self._session else []
        return Follow(
            job=self.ticket.job,
            session=self._session,
            offset=offset,
            commands=[(secrets.token_hex(8), command) for command in commands],
            stop=self.wants_stop(),
        )

    def _record(self, news: News) -> None:
        records, _ = decode_records(news.data)
        if self._session is not None:
            self.writer.append(map(self._home.in_record, records))
            return
        contents = self._contents_at_home(records)
        contents.add([self._host_fact()])
        # The checkpoints from before the run left stay here, in case it never comes back.
        self.writer.begin(contents, sys.maxsize, contents.facts["progress"]["step"])
        self._session = news.session
        self.on_start()

    def _record_connection(self) -> None:
        if self._session is not None:
            self.writer.append([self._host_fact()])

    def _host_fact(self) -> Fact:
        return Fact("host", HostState(name=self.ticket.host, connected=not self.connection.is_cut))

    def _contents_at_home(self, records: Iterable[Record]) -> RunContents:
        contents = RunContents(
            record if isinstance(record, Reset) else self._home.in_record(record)
            for record in records
        )
        contents.facts["location"] = location_of(self.writer.path)
        contents.facts["last_host"] = self.ticket.host
        contents.facts.pop("host", None)
        contents.facts.pop("git", None)
        if self.ticket.git is not None:
            contents.facts["git"] = self.ticket.git
        return contents

    def _bring_home(self) -> Status | None:
        """Returns the status in the run's file, or None if the job wrote no run."""
        arrivals = LiveFolder(self.writer.path).path / "arrivals"
        shutil.rmtree(arrivals, ignore_errors=True)
        try:
            download_results(self.connection, self.ticket.job, arrivals)
            run = arrivals / self.ticket.name
            if not run.exists():
                return None
            contents = self._contents_at_home(Follower(run).poll())
            if contents.facts["status"] == "interrupted":
                contents.facts["status"] = "running"  # That is how a file stores it.
            step = contents.facts["progress"]["step"]
            contents.add([event(step, "session", f"came home from {self.ticket.host}")])
            contents.add([event(step, "warning", text) for text in self._deliver_outputs(arrivals)])
            self.writer.replace(contents, list_checkpoints(run))
        finally:
            shutil.rmtree(arrivals, ignore_errors=True)
        self.on_start()
        return contents.facts["status"]

    def _deliver_outputs(self, arrivals: Path) -> list[str]:
        """Copies what tricks have written to where they would have written it on this machine.

        Returns a warning for each folder that had to go beside the run instead.
        """
        run = arrivals / self.ticket.name
        warnings = []
        for folder in arrivals.iterdir():
            if folder.name in self.ticket.outputs:
                wanted = Path(self.ticket.outputs[folder.name])
                try:
                    _copy_files(folder, wanted)
                except OSError as error:  # The run must come home all the same.
                    beside_run = self.writer.path.with_suffix(f".{folder.name}")
                    _copy_files(folder, beside_run)
                    warnings.append(
                        f"{wanted} cannot be written ({error.strerror}), so the files that were "
                        f"meant for it are in {beside_run}."
                    )
            elif folder.is_dir() and folder.stem == run.stem and folder.suffix != ".live":
                _copy_files(folder, self.writer.path.with_suffix(folder.suffix))
        return warnings

    def _without_job(self) -> Status:
        """An earlier relay may have died just before the job began, or just after it was home."""
        path, host = self.writer.path, self.ticket.host
        status = read_contents(path).facts["status"] if path.exists() else None
        if status == "running":
            raise InputError(
                f"{host} no longer has this run in {self.ticket.folder}. Put it back there, or "
                "give it up with 'trickbench attach --forget'."
            )
        self.connection.call(Remove(job=self.ticket.job), Done)
        remove_ticket(path)
        if status is None:
            raise RunFailed(f"The run never began on {host}. Start it again.")
        self.on_start()
        return status


def _copy_files(folder: Path, target: Path) -> None:
    """Unlike `shutil.copytree`, it keeps the permissions of `target`, which may be shared."""
    for file in folder.rglob("*"):
        if file.is_file():
            copy = target / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

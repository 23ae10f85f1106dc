"""Starts, follows and removes the jobs on a host. Any connection can take up any job."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

from workbench_core.client.child import child_environment
from workbench_core.client.hosts.packets import Folder, Follow, JobState, News, Start
from workbench_core.client.hosts.paths import inside
from workbench_core.client.hosts.server.files import path_of, write_whole
from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.experiment.records import Record, Reset
from workbench_core.spec.protocol.messages import RunJob, parse_parent_message
from workbench_core.store import hdf5
from workbench_core.store.commands import send_command
from workbench_core.store.journal import encode_records, read_journal
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.lock import is_locked

_KEEPER = "workbench_core.client.hosts.server.keeper"


class Job:
    """One run on this host. It has a folder for what goes home, and one for its own files."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.results = path_of(Folder(kind="job", key=key))
        self._own = self.results.with_suffix(".job")
        self.lock = self._own / "lock"
        """The keeper holds it for as long as it lives."""
        self.stop_file = self._own / "stop"
        self._order = self._own / "order"
        self._state = self._own / "state"
        self._log = self._own / "log"

    def order(self) -> RunJob:
        job = parse_parent_message(self._order.read_bytes())
        assert isinstance(job, RunJob)
        return job

    def state(self) -> JobState | None:
        """None until the keeper has taken the job."""
        try:
            return JobState.model_validate(json.loads(self._state.read_bytes()))
        except FileNotFoundError:
            return None

    def set_state(self, state: JobState) -> None:
        write_whole(self._state, state.to_line())

    def start(self, call: Start) -> None:
        """Starts the keeper in a session of its own, which the end of the connection spares."""
        if self.state() is not None:
            return
        self.results.mkdir(exist_ok=True)
        self._own.mkdir(exist_ok=True)
        path = inside(self.results, call.name)
        order = RunJob(
            path=path,
            experiment=call.experiment,
            single_step=call.single_step,
            device=call.device,
            trusted=call.trusted,
            code_choices={os.path.realpath(path): call.code} if call.code else {},
        )
        write_whole(self._order, order.to_line())
        with self._log.open("ab") as log:
            keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", _KEEPER, self.key],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=child_environment(),
                start_new_session=True,
            )
        while self.state() is None:
            if keeper.poll() is not None and self.state() is None:
                raise RunFailed(f"The run's process did not start. {self._log} says why.")
            time.sleep(0.02)

    def follow(self, call: Follow) -> News:
        is_kept = is_locked(self.lock)  # This comes first: a keeper's last state may yet follow.
        state = self.state()
        if state is None:
            return News(state=None, over=True)
        run = self.order().path
        if not is_kept and not LiveFolder(run).has_writer():
            return News(state=state, over=True)
        if call.stop:
            self.stop_file.touch()
        for key, command in call.commands:
            with suppress(FileExistsError):  # It was passed on, and the reply was lost in a cut.
                (self._own / f"{key}.command").touch(exist_ok=False)
                send_command(run, command)
        session, offset = call.session, call.offset
        records: list[Record] = []
        if session is None and state.started:
            with hdf5.reading(run) as file:
                session = hdf5.read_session(file)
                records = hdf5.read_records(file) if session else []
        if session is not None:
            with suppress(FileNotFoundError):  # The run has just ended, and will go home whole.
                newer, offset = read_journal(LiveFolder(run).journal(session), offset)
                records += newer
        data = encode_records(record for record in records if not isinstance(record, Reset))
        return News(state=state, over=False, session=session, offset=offset, data=data)

    def remove(self) -> None:
        if is_locked(self.lock):
            raise InputError("The run is still training, so it cannot be removed.")
        # The job's own files go first, so that half of its results are never taken for a run.
        shutil.rmtree(self._own, ignore_errors=True)
        shutil.rmtree(self.results, ignore_errors=True)

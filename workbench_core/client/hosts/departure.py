"""Sends a new or a resumed run to a host, up to the call that starts it."""

import posixpath
import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import Done, Folder, Folders, Locate, Remove, Start
from workbench_core.client.hosts.staging import Moves, Stager
from workbench_core.client.hosts.transfer import Parcel, upload
from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment, format_toml
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.host_paths import is_on_host
from workbench_core.spec.experiment.own_code.choices import CodeChoice, choice_for
from workbench_core.spec.experiment.own_code.copies import original_of
from workbench_core.spec.experiment.own_code.record import GitState, git_state
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.places import DATA_KEY, Places, with_moves, with_paths_moved
from workbench_core.store.run import read_contents
from workbench_core.store.ticket import Ticket, refuse_run_on_host
from workbench_core.store.writer import RunWriter


@dataclass(frozen=True)
class ResumedRun:
    """A run with the paths at which its data and its chosen code are today."""

    contents: RunContents
    takes_current_code: bool

    @classmethod
    def of(cls, path: Path, data: Sequence[Path]) -> Self | None:
        """None if the run has finished. `data` says where its data is, if that has moved."""
        refuse_run_on_host(path)
        contents = read_contents(path)
        places = Places(contents.facts, path, data)
        if contents.facts["status"] == "finished":
            return None
        for source in places.missing:
            if not is_on_host(source):
                raise InputError(
                    f"This run's data is no longer at {source}. Name its place on this machine "
                    "with --data, or try again in the window, which asks for it.",
                    DATA_KEY,
                )
        data_moves = dict(next(iter(places.data_moves()), {}))
        if not data:  # Data that lies on the host is not looked for here.
            data_moves = {old: new for old, new in data_moves.items() if not is_on_host(old)}
        contents.facts = places.facts(data_moves, reads_data=True)
        return cls(contents, choice_for(path) == "current")


@dataclass(frozen=True)
class Departure:
    """A run that is about to leave. The fields from `path` on are those of `Worker.begin`."""

    connection: Connection
    stager: Stager
    path: Path
    single_step: bool
    device: str | None

    def of_new_run(self, experiment: Experiment) -> tuple[Ticket, Start]:
        moves = self.stager.stage(experiment)
        ticket = self._ticket(experiment, moves, _git_of(experiment))
        text = format_toml(with_paths_moved(experiment.to_table(), moves.to_host))
        return ticket, self._start(ticket, text, None)

    def of_resumed_run(self, run: ResumedRun) -> tuple[Ticket, Start]:
        """Also sends the run itself, with the paths that its files have on the host."""
        contents, facts = run.contents, run.contents.facts
        experiment = experiment_of(facts, pinned=True)
        moves = self.stager.stage(experiment, map(Path, facts.get("files", {})))
        # The stored copy, if it was chosen, is what has been sent. So it needs no choice there.
        code: CodeChoice | None = "current" if run.takes_current_code else None
        ticket = self._ticket(experiment, moves, _git_of(experiment) if code else facts.get("git"))
        contents.facts = with_moves(facts, moves.to_host)
        contents.facts |= {"location": {"folder": ticket.folder}, "status": "stopped"}
        self._send_run(contents, ticket)
        return ticket, self._start(ticket, None, code)

    def _ticket(self, experiment: Experiment, moves: Moves, git: GitState | None) -> Ticket:
        """Also adds the folders that tricks write into to `moves`."""
        job = secrets.token_hex(8)
        folder = posixpath.join(self.connection.call(Locate(), Folders).jobs, job)
        outputs = {}
        for number, output in enumerate(_output_folders(experiment)):
            outputs[f"output-{number}"] = output
            moves.add(output, posixpath.join(folder, f"output-{number}"))
        return Ticket(
            host=self.connection.host,
            job=job,
            folder=folder,
            name=self.path.name,
            moves=moves.to_home,
            outputs=outputs,
            git=git,
        )

    def _send_run(self, contents: RunContents, ticket: Ticket) -> None:
        # The system's temporary folder may be too small for the checkpoints.
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".") as folder:
            copy = Path(folder, ticket.name)
            with RunWriter(copy, new=True) as writer:
                writer.replace(contents, list_checkpoints(self.path))
            parcel = Parcel({ticket.name: copy})
            try:
                upload(self.connection, parcel, Folder(kind="job", key=ticket.job), "the run")
            except RunFailed:  # The part that has arrived would keep the host's disk full.
                self.connection.call(Remove(job=ticket.job), Done)
                raise

    def _start(self, ticket: Ticket, experiment: str | None, code: CodeChoice | None) -> Start:
        return Start(
            job=ticket.job,
            name=ticket.name,
            experiment=experiment,
            single_step=self.single_step,
            device=self.device,
            trusted=list(user_code.trusted),
            code=code,
        )


def _git_of(experiment: Experiment) -> GitState | None:
    """The repository stays on this machine, so the host cannot record it."""
    return git_state(map(original_of, user_code.sources_of(experiment.python_files())))


def _output_folders(experiment: Experiment) -> list[str]:
    folders = []
    for options in experiment.tricks.values():
        for name, spec in options.specs().items():
            if spec.editor == "folder" and getattr(options, name) != "auto":
                folders.append(getattr(options, name))
    return folders

"""The queue on disk: a small JSON file for each job. Whoever holds its lock runs the job."""

import json
import os
import secrets
import time
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, JsonValue, TypeAdapter

from workbench_core.locations import user_folder
from workbench_core.store.lock import is_locked
from workbench_core.store.outputs import creating

OPEN_STATES = ("waiting", "running", "submitted")
"""The states of a job that has not ended."""


@dataclass(frozen=True)
class Range:
    """The numbers that a search may choose from. If both ends are whole, so are its choices."""

    low: int | float
    high: int | float
    log: bool
    """Whether to search on a logarithmic scale."""


Space = dict[str, list[JsonValue] | Range]
"""For each dotted key, the values that it may take."""


@dataclass
class Job:
    """One run in the queue. Its file holds these fields as a JSON object."""

    # A file with unknown keys is skipped, since saving the job again would lose them.
    __pydantic_config__ = ConfigDict(extra="forbid")

    id: str
    sweep: str
    """The id that all the jobs of one sweep share."""
    experiment: dict[str, Any]
    """The sweep's experiment as a TOML table, before `values` are applied."""
    values: dict[str, JsonValue]
    out: str
    """The path of the run file."""
    devices: list[str]
    """The devices that it may run on. A distributed job takes them all."""
    trusted: list[str] = field(default_factory=list)
    """The digests of the user's Python files that were trusted when it was queued."""
    search: Space = field(default_factory=dict)
    """The keys whose values are chosen only when the job's turn comes."""
    outcome: str = ""
    """Empty until it has ended as `finished`, `stopped` or `failed`."""
    error: str = ""
    attempts: int = 0
    """How many times it has been killed or has failed."""
    cluster: str = ""
    """This stays empty unless the job is sent to a cluster."""
    folder: str = field(default_factory=os.getcwd)
    """The working directory in which it was queued. Relative paths start there."""


@cache
def _job_adapter() -> TypeAdapter[Job]:
    return TypeAdapter(Job)


class JobFolder:
    """The folder that holds the queue. Any number of processes may use it at once."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or user_folder("runs") / "queue").absolute()

    @staticmethod
    def new_id() -> str:
        """Ids sort in the order that they were made."""
        return f"{time.time_ns():x}-{secrets.token_hex(2)}"

    def jobs(self) -> list[Job]:
        """Every readable job, in the order they were queued."""
        found = (self.read(file.stem) for file in sorted(self.path.glob("[!.]*.json")))
        return [job for job in found if job is not None]

    def read(self, job_id: str) -> Job | None:
        """Returns None if the job has been removed, or its file is damaged."""
        try:
            fields = json.loads(self._job_file(job_id).read_text("utf-8"))
            return _job_adapter().validate_python(fields)
        except (OSError, ValueError):
            return None

    def save(self, job: Job) -> None:
        with creating(self._job_file(job.id), replace=True) as temporary:
            temporary.write_text(json.dumps(asdict(job)), "utf-8")

    def remove(self, job: Job) -> None:
        """Takes the job out of the queue. Its run file is kept."""
        for file in (
            self._job_file(job.id),
            self.lock_file(job.id),
            self.cancel_file(job.id),
            self.slurm_id_file(job.id),
        ):
            file.unlink(missing_ok=True)

    def _job_file(self, job_id: str) -> Path:
        return self.path / f"{job_id}.json"

    def lock_file(self, name: str) -> Path:
        """The lock of a job or of a device, by the job's id or the device's name."""
        return self.path / f"{name.replace(':', '-')}.lock"

    def cancel_file(self, job_id: str) -> Path:
        """The job's runner stops it once this file exists."""
        return self.path / f"{job_id}.cancel"

    def slurm_id_file(self, job_id: str) -> Path:
        """The file that holds SLURM's own id for the job."""
        return self.path / f"{job_id}.ticket"

    def state(self, job: Job) -> str:
        """One of `OPEN_STATES`, or the job's outcome."""
        if job.outcome:
            return job.outcome
        if is_locked(self.lock_file(job.id)):
            return "running"
        return "submitted" if job.cluster else "waiting"

    def waiting_jobs(self) -> list[Job]:
        return [job for job in self.jobs() if self.state(job) == "waiting"]

    @property
    def paused(self) -> bool:
        """While the queue is paused, running jobs continue and no other job starts."""
        return (self.path / "paused").exists()

    def pause(self, paused: bool) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        if paused:
            (self.path / "paused").touch()
        else:
            (self.path / "paused").unlink(missing_ok=True)
        return self

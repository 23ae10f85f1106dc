"""The queue on disk: a small JSON file for each job. Whoever holds its lock runs the job."""

import json
import os
import time
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, JsonValue, TypeAdapter

from workbench_core.locations import user_folder
from workbench_core.spec.protocol.sweeps import Space
from workbench_core.store.lock import is_locked
from workbench_core.store.outputs import creating
from workbench_core.store.sample_scores import Part, SampleScores

OPEN_STATES = ("waiting", "running", "submitted")
"""The states of a job that has not ended."""
_BLOCKS = 17
"""A prime, so that data whose classes repeat in a cycle does not get one class a block."""


@dataclass(frozen=True)
class JobScore:
    """The main metric of a job's finished run, on the samples that its sweep compares runs on."""

    value: float
    samples: int
    """The number of those samples."""
    block_errors: list[float]
    """How far each of some fixed blocks of the samples moves the score from `value`."""

    @classmethod
    def of(cls, scores: SampleScores) -> Self:
        """A group of samples is in the same block in every run, so that runs can be paired."""
        errors = (scores.values - scores.score) / len(scores.values)
        block_errors = np.bincount(scores.groups % _BLOCKS, errors, minlength=_BLOCKS)
        return cls(scores.score, len(errors), block_errors.tolist())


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
    """The devices that it may run on. A host's is named like `cuda:0@lab`.

    A distributed job takes all those of one machine.
    """
    trusted: list[str] = field(default_factory=list)
    """The digests of the user's Python files that were trusted when it was queued."""
    search: Space = field(default_factory=dict)
    """The keys whose values are chosen only when the job's turn comes."""
    outcome: str = ""
    """Empty until it has ended as `finished`, `stopped` or `failed`, or is `cancelled` unrun."""
    error: str = ""
    attempts: int = 0
    """How many times it has been killed or has failed."""
    cluster: str = ""
    """This stays empty unless the job is sent to a cluster."""
    folder: str = field(default_factory=os.getcwd)
    """The working directory in which it was queued. Relative paths start there."""
    study: str = ""
    """The id of its sweep's saved study. A job that the first release queued has none."""
    trial: int | None = None
    """Jobs of one search with the same number differ only in their seed."""
    part: Part = "all"
    """The validation samples that its sweep compares runs on."""
    score: JobScore | None = None
    """Its run's score on those samples, which is kept even if the run is deleted."""
    live_lock: str = ""
    """If it needs live objects, the file that their owner keeps locked. It is never read."""

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Its values other than the seed."""
        return {key: value for key, value in self.values.items() if key != "seed"}

    @property
    def has_values(self) -> bool:
        """False until its search has chosen them."""
        return self.search.keys() <= self.values.keys()


def with_index(device: str) -> str:
    """`cuda` and `cuda:0` are one device, and two names for it would give it two runners."""
    return "cuda:0" if device == "cuda" else device


@cache
def _job_adapter() -> TypeAdapter[Job]:
    return TypeAdapter(Job)


class JobFolder:
    """The folder that holds the queue. Any number of processes may use it at once."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or user_folder("runs") / "queue").absolute()

    @staticmethod
    def new_id(study: str) -> str:
        """An id for the study's sweep. Ids sort in the order that they were made."""
        return f"{time.time_ns():x}-{study}"

    def jobs(self, study: str = "") -> list[Job]:
        """Every readable job, or those of one study, in the order they were queued."""
        files = self.path.glob(f"[!.]*-{study}-*.json" if study else "[!.]*.json")
        found = (self.read(file.stem) for file in sorted(files))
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
        """Takes the job out of the queue. Its run file is kept, and its lock is the caller's."""
        for file in (
            self._job_file(job.id),
            self.cancel_file(job.id),
            self.slurm_id_file(job.id),
        ):
            file.unlink(missing_ok=True)

    def _job_file(self, job_id: str) -> Path:
        return self.path / f"{job_id}.json"

    def lock_file(self, name: str) -> Path:
        """The lock of a job, a sweep or a device, by its id or name."""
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

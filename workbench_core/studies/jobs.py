"""The queue as it lies on disk: a small file for each job. Whoever holds a job's lock runs it."""

import json
import os
import secrets
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from workbench_core.locations import user_folder
from workbench_core.store.lock import is_locked
from workbench_core.store.outputs import creating

OPEN = ("waiting", "running", "submitted")


@dataclass
class Job:
    id: str
    sweep: str
    experiment: dict[str, Any]
    """The table that `values` change."""
    values: dict[str, Any]
    out: str
    devices: list[str]
    """Those that it may run on. A DDP job takes them all."""
    trusted: list[str] = field(default_factory=list)
    search: dict[str, Any] = field(default_factory=dict)
    """Keys with their ranges, for values that are chosen only when the job's turn comes."""
    outcome: str = ""
    """Empty until it has ended as `finished`, `stopped` or `failed`."""
    error: str = ""
    attempts: int = 0
    cluster: str = ""
    """Not empty once it has been sent to a cluster."""
    folder: str = field(default_factory=os.getcwd)
    """Where it was queued, which relative paths start from."""


class JobFolder:
    def __init__(self, path: Path | None = None) -> None:
        self.path = (path or user_folder("runs") / "queue").absolute()

    @staticmethod
    def new_id() -> str:
        """Ids sort in the order that they were made."""
        return f"{time.time_ns():x}-{secrets.token_hex(2)}"

    def jobs(self) -> list[Job]:
        found = (self.read(file.stem) for file in sorted(self.path.glob("[!.]*.json")))
        return [job for job in found if job is not None]

    def read(self, name: str) -> Job | None:
        try:
            return Job(**json.loads((self.path / f"{name}.json").read_text("utf-8")))
        except (OSError, ValueError, TypeError):  # Removed meanwhile, or damaged.
            return None

    def save(self, job: Job) -> None:
        with creating(self.path / f"{job.id}.json", replace=True) as draft:
            draft.write_text(json.dumps(asdict(job)), "utf-8")

    def remove(self, job: Job) -> None:
        """Its run stays."""
        for file in (
            self.path / f"{job.id}.json",
            self.lock(job.id),
            self.let_go(job.id),
            self.ticket(job.id),
        ):
            file.unlink(missing_ok=True)

    def lock(self, name: str) -> Path:
        return self.path / f"{name.replace(':', '-')}.lock"

    def let_go(self, name: str) -> Path:
        """Whoever runs the job stops it once this file exists."""
        return self.path / f"{name}.cancel"

    def ticket(self, name: str) -> Path:
        """Holds SLURM's id for the job."""
        return self.path / f"{name}.ticket"

    def state(self, job: Job) -> str:
        if job.outcome:
            return job.outcome
        return (
            "running" if is_locked(self.lock(job.id)) else "submitted" if job.cluster else "waiting"
        )

    @property
    def paused(self) -> bool:
        """Running jobs go on, and no other starts."""
        return (self.path / "paused").exists()

    def pause(self, paused: bool) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / "paused").touch() if paused else (self.path / "paused").unlink(missing_ok=True)
        return self

"""Gathers a sweep's jobs by their settings, and ranks the settings by their mean score."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from pydantic import JsonValue

from workbench_core.spec.catalog.tasks import TASKS, TaskEntry
from workbench_core.studies.jobs import Job, JobScore


@dataclass(frozen=True)
class Setting:
    """One combination of the values that a sweep varies, with its job on each seed."""

    values: dict[str, JsonValue]
    jobs: list[Job]

    @property
    def scores(self) -> dict[int, JobScore]:
        """The score by seed. A search that tries the same values again only repeats those runs."""
        return {seed_of(job): job.score for job in self.jobs if job.score is not None}

    @property
    def mean(self) -> float | None:
        """None until one of its runs has a score."""
        values = [score.value for score in self.scores.values()]
        return fmean(values) if values else None

    @property
    def deviation(self) -> float | None:
        """The standard deviation over seeds, if there are several."""
        values = [score.value for score in self.scores.values()]
        return stdev(values) if len(values) > 1 else None

    @property
    def errors(self) -> list[str]:
        """Why each of its failed jobs failed."""
        return [job.error for job in self.jobs if job.outcome == "failed"]

    @property
    def runs(self) -> list[Path]:
        """Its run files, some of which may not exist."""
        return [Path(job.out) for job in self.jobs]


def seed_of(job: Job) -> int:
    seed = job.values.get("seed", job.experiment["seed"])
    assert isinstance(seed, int)
    return seed


def task_of(job: Job) -> TaskEntry:
    return TASKS.get(str(job.values.get("task", job.experiment["task"])))


def identity(value: JsonValue) -> str:
    """Tells values apart, lists and tables included. Unlike ==, it does not take true for 1."""
    return json.dumps(value, sort_keys=True)


def rank_settings(jobs: Sequence[Job], higher_is_better: bool) -> list[Setting]:
    """Best first. A mean over fewer seeds is luckier, so such settings come after the others."""
    settings: dict[str, Setting] = {}
    for job in jobs:
        if job.has_values:
            settings.setdefault(identity(job.settings), Setting(job.settings, [])).jobs.append(job)
    most_seeds = len({seed_of(job) for job in jobs if job.score and "seed" not in job.search})

    def rank(setting: Setting) -> tuple[bool, int, float]:
        mean = setting.mean
        if mean is None:
            return True, 0, 0
        missing_seeds = max(most_seeds - len(setting.scores), 0)
        return False, missing_seeds, -mean if higher_is_better else mean

    return sorted(settings.values(), key=rank)

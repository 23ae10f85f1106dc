"""All that is known of a sweep so far: its ranked settings, their importances and its winner."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TaskEntry
from workbench_core.spec.protocol.sweeps import Confirmation, SweepPlan
from workbench_core.spec.protocol.verdicts import Interval
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import Part, SampleScores, read_sample_scores
from workbench_core.studies.jobs import Job
from workbench_core.studies.statistics import score_interval
from workbench_core.studies.statistics.budget import MEASURED_ONCE
from workbench_core.studies.sweeps.importance import Importances, measure_importances
from workbench_core.studies.sweeps.settings import Setting, identity, rank_settings, task_of


@dataclass(frozen=True)
class SeedMean:
    """The score of one setting over some seeds, with the numbers of those and of its samples."""

    score: Interval
    seeds: int
    samples: int


@dataclass(frozen=True)
class Explanation:
    """A sweep as it stands. `wording` puts it into sentences, and `charts` lays it out."""

    plan: SweepPlan
    jobs: Sequence[Job]
    metric: str
    """The main metric, such as `val/accuracy`. It is empty if the runs differ in their task."""
    settings: list[Setting]
    """Best first."""
    winner: Setting | None
    """The best setting so far. A sweep over seeds alone has none."""
    confirmation: Confirmation | None
    """Set only if it is the present winner that was confirmed."""
    importances: Importances | None
    seed_mean: SeedMean | None
    """The result of a sweep over seeds alone."""

    @property
    def higher_is_better(self) -> bool:
        return task_of(self.jobs[0]).higher_is_better

    @property
    def part(self) -> Part:
        """The validation samples that the settings' scores are on."""
        return self.jobs[0].part

    @property
    def open_jobs(self) -> int:
        return sum(not job.outcome for job in self.jobs)

    @property
    def awaits_confirmation(self) -> bool:
        """Whether all that is left to do is to train the winner on new seeds."""
        is_wanted = self.winner is not None and self.plan.confirms_a_winner
        return is_wanted and not self.open_jobs and self.confirmation is None

    @property
    def was_cut_short(self) -> bool:
        """Whether the user ended its last job, and so would not want more runs to start unasked."""
        return self.jobs[-1].outcome in ("stopped", "cancelled")


def explain_jobs(
    jobs: Sequence[Job], plan: SweepPlan, confirmation: Confirmation | None = None
) -> Explanation:
    """`jobs` are all of one sweep's, in the order they were queued. There must be at least one."""
    keys = plan.varied_keys
    task = task_of(jobs[0])
    metric = "" if "task" in keys else task.main_metric
    settings = rank_settings(jobs, task.higher_is_better)
    winner = None
    if keys and metric and settings and settings[0].mean is not None:
        winner = settings[0]
    # Jobs that are retried can put another setting in front of the one that was confirmed.
    if confirmation and not (winner and identity(winner.values) == identity(confirmation.values)):
        confirmation = None
    return Explanation(
        plan=plan,
        jobs=jobs,
        metric=metric,
        settings=settings,
        winner=winner,
        confirmation=confirmation,
        importances=measure_importances(settings, keys) if winner else None,
        seed_mean=None if keys else _mean_of_runs(jobs),
    )


def _mean_of_runs(jobs: Sequence[Job]) -> SeedMean | None:
    """The interval needs the runs' own files, so a run that has been deleted is left out."""
    runs: dict[str, SampleScores] = {}
    for job in jobs:
        if job.score is None:
            continue
        with suppress(InputError):
            if scores := read_sample_scores(read_contents(Path(job.out)), job.part):
                runs[identity(job.values)] = scores
    return mean_over_seeds(list(runs.values()), task_of(jobs[0])) if runs else None


def mean_over_seeds(runs: Sequence[SampleScores], task: TaskEntry) -> SeedMean:
    score = score_interval(runs, MEASURED_ONCE, score_range=task.score_range)
    # A half of a split that is redrawn for each seed varies in size.
    samples = round(fmean(len(run.samples) for run in runs))
    return SeedMean(score, len(runs), samples)

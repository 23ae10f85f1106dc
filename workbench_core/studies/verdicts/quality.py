"""The quality of a verdict's arms, from whole runs on paired seeds.

`train_pairs` gathers the scores, and `judge_scores` turns them into a finding without training.
"""

from dataclasses import dataclass

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.verdicts import Direction, Interval, Quality
from workbench_core.studies.statistics import judge, paired_difference
from workbench_core.studies.trial_runner import TrialRunner, without_observers
from workbench_core.studies.verdicts.arms import Arms
from workbench_core.studies.verdicts.learning_rate import with_best_rate

_KEYS_THAT_CHOOSE_VALIDATION = ("data.source", "data.validation", "data.group_by")


@dataclass(frozen=True)
class PairedScores:
    """Each arm's score on each seed, or the error that ended that run."""

    old: list[float | RunFailed]
    new: list[float | RunFailed]


def check_validation_split(runner: TrialRunner, arms: Arms) -> None:
    if not all(runner.validation_samples(arm) for arm in arms.both):
        raise InputError(
            "Quality needs a validation split. Raise data.validation, or ask for a quick verdict.",
            "data.validation",
        )


def quality_caveats(arms: Arms) -> list[str]:
    if any(key.startswith(_KEYS_THAT_CHOOSE_VALIDATION) for key in arms.changed_keys):
        return ["The arms are scored on different validation samples."]
    return []


def unmeasured_quality(experiment: Experiment) -> Quality:
    metric = TASKS.get(experiment.task).main_metric
    return Quality(estimate=None, low=None, high=None, verdict="unclear", metric=metric)


def compare_quality(
    runner: TrialRunner, arms: Arms, settings: VerdictSettings
) -> tuple[Quality, list[str]]:
    """Returns the finding, and sentences on the tuned rates and on runs that failed."""
    old, new = (without_observers(arm) for arm in arms.both)
    notes = []
    if settings.tune_rate:
        # The seed after the last one, so that the runs that choose a rate are not those scored.
        old = with_best_rate(runner, old, _seed_after(old, settings.seeds))
        new = with_best_rate(runner, new, _seed_after(new, settings.seeds))
        notes.append(
            f"Tuned on a separate seed, the rates are {old.train.lr:g} and {new.train.lr:g}."
        )
    scores = train_pairs(runner, old, new, settings.seeds)
    for name, results in (("old", scores.old), ("new", scores.new)):
        if errors := _errors(results):
            notes.append(
                f"{len(errors)} of {settings.seeds} runs of the {name} arm failed: {errors[0]}"
            )
    task = TASKS.get(old.task)
    samples = runner.validation_samples(new)
    return judge_scores(scores, task.main_metric, task.higher_is_better, samples), notes


def train_pairs(runner: TrialRunner, old: Experiment, new: Experiment, seeds: int) -> PairedScores:
    """A seed gives both arms the same initial weights and the same order of samples."""
    scores = PairedScores([], [])
    done = 0
    for number in range(seeds):
        for name, arm, results in (("old", old, scores.old), ("new", new, scores.new)):
            runner.progress("Training", done, 2 * seeds)
            seed = _seed_after(arm, number)
            seeded = arm.with_values({"seed": seed, "name": f"{name}, seed {seed}"})
            results.append(runner.score(seeded))
            done += 1
    return scores


def judge_scores(
    scores: PairedScores, metric: str, higher_is_better: bool, validation_samples: int
) -> Quality:
    old: list[float] = []
    new: list[float] = []
    for before, after in zip(scores.old, scores.new, strict=True):
        if not isinstance(before, RunFailed) and not isinstance(after, RunFailed):
            old.append(before)
            new.append(after)
    interval = paired_difference(old, new)
    if metric.endswith("accuracy"):
        interval = _widen_tie(interval, validation_samples)
    failed = len(_errors(scores.old)) + len(_errors(scores.new))
    if failed:
        verdict = _verdict_with_failures(scores)
    else:
        verdict = judge(interval, neutral=0, higher_is_better=higher_is_better).verdict
    return Quality(
        **interval.model_dump(), verdict=verdict, old=old, new=new, failed=failed, metric=metric
    )


def _widen_tie(interval: Interval, samples: int) -> Interval:
    """Accuracy counts samples, so every seed can show the very same difference by chance.

    The interval would then have no width. It gets just over one sample on each side.
    """
    if not interval.estimate or interval.low != interval.high:
        return interval
    margin = 1 / samples * 1.001
    estimate = interval.estimate
    return Interval(estimate=estimate, low=estimate - margin, high=estimate + margin)


def _verdict_with_failures(scores: PairedScores) -> Direction:
    """The scores decide nothing here: its surviving runs would flatter an arm that fails."""
    failures = (len(_errors(scores.old)), len(_errors(scores.new)))
    if failures == (0, len(scores.new)):
        return "worse"
    if failures == (len(scores.old), 0):
        return "better"
    return "unclear"


def _errors(results: list[float | RunFailed]) -> list[RunFailed]:
    return [result for result in results if isinstance(result, RunFailed)]


def _seed_after(arm: Experiment, offset: int) -> int:
    return (arm.seed + offset) % 2**31

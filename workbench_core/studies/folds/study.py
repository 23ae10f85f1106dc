"""Cross-validates an experiment: trains a whole run for each fold, and sums up their scores."""

from collections import Counter
from collections.abc import Iterator, Sequence

from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.folds import CrossValidation, FoldScore
from workbench_core.store.run import Run
from workbench_core.store.sample_scores import SampleScores, count_scored
from workbench_core.studies.folds.experiments import fold_experiments
from workbench_core.studies.folds.wording import describe_folds
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.statistics import score_interval
from workbench_core.studies.statistics.budget import MEASURED_ONCE
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.whole_runs.shelf import WholeRun, scores_of


def cross_validate(runner: TrialRunner, record: StudyRecord) -> None:
    """Carries out a study of the kind "folds". Raises `RunFailed` if no fold has a score."""
    experiment, settings = record.question.experiment, record.question.settings
    folds, repeats = settings.folds, settings.seeds
    assert folds is not None
    if chooses_on_validation(experiment):
        experiment = experiment.with_values({"data.hold_back": True})
    experiments = [
        each.with_values({"name": f"repeat {repeat + 1}, fold {each.data.fold}"})
        for repeat in range(repeats)
        for each in fold_experiments(experiment, folds, repeat)
    ]
    runner.announce_cost(experiments)
    runs = runner.whole_runs(experiments, "Training the folds")
    outcomes = [scores_of(run, "held_back" if experiment.data.hold_back else "all") for run in runs]
    scored = [outcome for outcome in outcomes if isinstance(outcome, SampleScores)]
    if not scored:
        raise RunFailed(f"Every fold failed. {outcomes[0]}")

    task = TASKS.get(experiment.task)
    samples, groups = count_scored(scored)
    result = CrossValidation(
        metric=task.main_metric,
        higher_is_better=task.higher_is_better,
        folds=folds,
        repeats=repeats,
        # Nothing is being tested, so adding repeats uses up no error rate.
        score=score_interval(scored, MEASURED_ONCE, folds, task.score_range),
        each=[
            _fold_score(index // folds + 1, experiments[index], runs[index], outcome)
            for index, outcome in enumerate(outcomes)
        ],
        samples=samples,
        groups=groups if experiment.data.group_by or groups < samples else None,
        stratified="sample_labels" in task.provides,
        held_back=experiment.data.hold_back,
        failed=len(outcomes) - len(scored),
        reused=runner.reused_in_last_call,
        notes=list(_notes(experiment, experiments[0], runs)),
        runs=str(record.study.folder),
    )
    record.save(cross_validation=result, summary=describe_folds(result)[0])


def _fold_score(
    repeat: int, fold: Experiment, run: WholeRun | RunFailed, outcome: SampleScores | RunFailed
) -> FoldScore:
    return FoldScore(
        repeat=repeat,
        fold=fold.data.fold,
        seed=fold.seed,
        samples=len(outcome.samples) if isinstance(outcome, SampleScores) else 0,
        score=outcome.score if isinstance(outcome, SampleScores) else None,
        error=str(outcome) if isinstance(outcome, RunFailed) else None,
        run=run.path.name if isinstance(run, WholeRun) else None,
    )


def _notes(
    experiment: Experiment, fold: Experiment, runs: Sequence[WholeRun | RunFailed]
) -> Iterator[str]:
    """The warnings that all runs share, and an example of the others."""
    if experiment.data.validation != fold.data.validation:
        yield "data.validation has no effect, since each fold in turn is the validation split."
    finished = [Run(run.path, run.contents) for run in runs if isinstance(run, WholeRun)]
    counts = Counter(warning for run in finished for warning in dict.fromkeys(run.warnings))
    yield from (warning for warning, count in counts.items() if count == len(finished))
    if others := [warning for warning, count in counts.items() if count < len(finished)]:
        yield f"Some folds have warnings of their own, such as this: {others[0]}"

"""Whole runs whose seconds count, for the time to a target and for equal time."""

from collections.abc import Sequence

from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.whole_runs.shelf import WholeRun

CURVE_POINTS = 40

Runs = list[WholeRun | RunFailed]


def with_curve(experiment: Experiment, points: int = CURVE_POINTS) -> Experiment:
    """The experiment with a timed curve, unless it has chosen its own number of points."""
    if experiment.train.curve_points > 1:
        return experiment
    return experiment.with_values({"train.curve_points": points})


def with_clock(experiment: Experiment) -> Experiment:
    """The experiment with the shortest timed curve, which has its first and its last step."""
    return with_curve(experiment, points=1)


def were_timed_apart(
    old: Sequence[WholeRun | RunFailed], new: Sequence[WholeRun | RunFailed]
) -> bool:
    """Whether one arm's runs all began before the other's, which taking turns never leads to."""
    old_starts, new_starts = (
        [run.contents.tables["events"]["time"][0] for run in arm if isinstance(run, WholeRun)]
        for arm in (old, new)
    )
    if min(len(old_starts), len(new_starts)) < 2:
        return False
    return bool(max(old_starts) < min(new_starts) or max(new_starts) < min(old_starts))


def train_in_turns(
    runner: TrialRunner, old: Sequence[Experiment], new: Sequence[Experiment]
) -> tuple[Runs, Runs]:
    """Trains in the order old, new, new, old, so that drift in the machine affects both arms."""
    order = []
    for pair in range(len(old)):
        arms = (0, 1) if pair % 2 == 0 else (1, 0)
        order += [(arm, pair) for arm in arms]
    experiments = [(old, new)[arm][pair] for arm, pair in order]
    runs: tuple[Runs, Runs] = ([], [])
    results = runner.whole_runs(experiments, "Training against the clock", timed=True)
    for (arm, _), result in zip(order, results, strict=True):
        runs[arm].append(result)
    return runs

"""Make it fast: tries one change after another, and keeps those that are clearly faster."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from pydantic import JsonValue

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.trick_queries import speed_switches
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.changes import describe_values, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.machine import ResourcesRequest
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.tricks import TricksRequest
from workbench_core.spec.protocol.tuning import Tuned, TuningTrial
from workbench_core.studies.saved.origin import hash_of
from workbench_core.studies.saved.record import Remember, remember_nothing
from workbench_core.studies.timing import time_pairs
from workbench_core.studies.trial_runner import TrialRunner, for_timing
from workbench_core.studies.verdicts.wording import describe_speed

_LOADERS = ("fast", "dataloader", "dali")
_LONG_RUN_SECONDS = 120
"""A trick that is slow to start is tried only for a run that takes at least this long."""
_PAIRS = 6
_FINAL_PAIRS = 10
_SECONDS_PER_PAIR = 2
# A change is timed no further once it is this many times as slow. A first trial times a single
# step, so it is noisy and gets a wider limit.
_FIRST_TRIAL_SLOWDOWN_LIMIT = 8
_FIRST_PAIR_SLOWDOWN_LIMIT = 2.5


@dataclass(frozen=True)
class _Candidate:
    """A change to try, as dotted keys."""

    values: dict[str, JsonValue]
    unsupported_reason: str = ""
    needs_long_run: bool = False


@dataclass(frozen=True)
class _Comparison:
    """Whether a change proved faster, and the measurement in words."""

    faster: bool
    finding: str

    @property
    def outcome(self) -> str:
        return f"{'Kept' if self.faster else 'Dropped'}: {self.finding}"


def make_it_fast(
    runner: TrialRunner, experiment: Experiment, remember: Remember = remember_nothing
) -> Tuned:
    """Proposes the changes that it kept only if, measured again together, they still win."""
    original = for_timing(experiment)
    runner.progress("Timing the experiment as it is", 0, 0)
    runner.first_trial(original)
    best = original
    trials = []
    for candidate in _candidates(runner, experiment):
        title = describe_values(candidate.values)
        try:
            changed = best.with_values(candidate.values)
            if changed == best:
                continue
            runner.progress(f"Trying {title}", 0, 0)
            if reason := _reason_to_skip(runner, best, candidate):
                outcome = f"Not tried. {reason}"
            else:
                compare = partial(_compare, runner, best, changed, _PAIRS, title)
                comparison = remember(_name_of(best, changed), _Comparison, compare)
                outcome = comparison.outcome
                if comparison.faster:
                    best = changed
        except (InputError, RunFailed) as error:
            outcome = f"Failed. {error}"
        trials.append(TuningTrial(title, outcome))
    if best != original:
        comparison = _compare(runner, original, best, _FINAL_PAIRS, "all the kept changes together")
        trials.append(TuningTrial("All the kept changes, measured again", comparison.outcome))
        if comparison.faster:
            return Tuned(differences(original, best), comparison.finding, trials)
    return Tuned({}, "Nothing was clearly faster, so the experiment stays as it is.", trials)


def _name_of(old: Experiment, new: Experiment) -> str:
    return hash_of([old.to_table(), new.to_table()])


def _candidates(runner: TrialRunner, experiment: Experiment) -> Iterator[_Candidate]:
    machine = runner.ask(ResourcesRequest(experiment))
    for loader in _LOADERS:
        if loader != machine.loader:
            yield _Candidate({"data.loader": loader})
    yield _Candidate({"data.workers": "auto"})
    for workers in sorted({0, machine.cores // 2}):
        yield _Candidate({"data.workers": workers})
    if experiment.data.cache == "off":
        yield _Candidate({"data.cache": "auto"})
    yield _Candidate({"train.threads": "auto"})
    support = {trick.name: trick for trick in runner.ask(TricksRequest(experiment))}
    for trick in speed_switches():
        is_on_by_itself = trick.name in experiment.auto_tricks and support[trick.name].available
        if trick.name in experiment.tricks or is_on_by_itself:
            yield _Candidate({trick.key: False})
        elif support[trick.name].available:
            yield _Candidate({trick.key: True}, needs_long_run=Trait.SLOW_TO_START in trick.traits)
        else:
            yield _Candidate({trick.key: True}, unsupported_reason=support[trick.name].reason)


def _reason_to_skip(runner: TrialRunner, best: Experiment, candidate: _Candidate) -> str:
    if candidate.unsupported_reason:
        return candidate.unsupported_reason
    trial = runner.first_trial(best)
    seconds = _run_seconds(trial, 1 / trial.seconds_per_sample)
    if candidate.needs_long_run and seconds < _LONG_RUN_SECONDS:
        return "The whole run is too short to make up for the warm-up."
    return ""


def _run_seconds(trial: TrialResult, samples_per_second: float) -> float:
    """An estimate of how long the whole run would take."""
    samples = trial.samples_per_step * trial.total_steps
    return trial.warm_up_seconds + samples / samples_per_second


def _compare(
    runner: TrialRunner, old: Experiment, new: Experiment, pairs: int, title: str
) -> _Comparison:
    """`new` is faster if its steps clearly are, and its warm-up does not use up the gain."""
    old_trial = runner.first_trial(old)
    new_trial = runner.first_trial(new)
    slowdown = new_trial.seconds_per_sample / old_trial.seconds_per_sample
    if slowdown > _FIRST_TRIAL_SLOWDOWN_LIMIT:
        return _far_slower(slowdown)
    timings = time_pairs(
        runner,
        old,
        new,
        pairs,
        seconds=_SECONDS_PER_PAIR * pairs,
        doing=f"Trying {title}",
        slowdown_limit=_FIRST_PAIR_SLOWDOWN_LIMIT,
    )
    if timings.first_pair_slowdown > _FIRST_PAIR_SLOWDOWN_LIMIT:
        return _far_slower(timings.first_pair_slowdown)
    speed = timings.speed()
    finding = describe_speed(speed)
    if speed.verdict != "better":
        return _Comparison(False, f"{finding}.")
    old_seconds = _run_seconds(old_trial, timings.old.mean_speed)
    new_seconds = _run_seconds(new_trial, timings.new.mean_speed)
    if new_seconds > old_seconds:
        warm_up = new_trial.warm_up_seconds
        return _Comparison(False, f"{finding}, but {warm_up:.0f} s of warm-up cost more than that.")
    return _Comparison(True, f"{finding}.")


def _far_slower(slowdown: float) -> _Comparison:
    return _Comparison(False, f"about {slowdown:.0f} times as slow in a first trial.")

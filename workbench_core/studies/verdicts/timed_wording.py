"""Puts the time to a target, and equal time, into sentences."""

from statistics import fmean, geometric_mean

from workbench_core.spec.experiment.formatting import describe_duration, describe_metric
from workbench_core.spec.protocol.verdicts import EqualTime, RunToTarget, TimeToTarget, Verdict
from workbench_core.studies.numbers import metric_name, round_down, round_up


def describe_time_to_target(result: TimeToTarget, new_arm: str = "the new arm") -> str:
    """The answer to "the same score, how much sooner?", in one or two sentences."""
    goal = describe_target(result)
    if result.pairs_from_start:
        seeds = _on_seeds(result.pairs_from_start, len(result.old))
        return (
            f"Both arms have {goal} from their first step{seeds}, so "
            "there is no time to compare. Choose a harder target."
        )
    if None in (*result.old, *result.new):
        return _describe_never(result, new_arm)
    times = f"{_mean_time(result.new)} against {_mean_time(result.old)}"
    ratio = _describe_ratio(result)
    if result.verdict == "unclear":
        return f"It is unclear which arm reaches {goal} sooner: {new_arm} takes {times}, {ratio}."
    when = "sooner" if result.verdict == "better" else "later"
    return f"{new_arm[0].upper()}{new_arm[1:]} reaches {goal} {when}: it takes {times}, {ratio}."


def describe_target(result: TimeToTarget) -> str:
    """Such as `90% accuracy` or `MAE 1.5`."""
    if result.metric.endswith("accuracy"):
        return f"{100 * result.target:g}% accuracy"
    return f"{metric_name(result.metric)} {result.target:g}"


def _describe_never(result: TimeToTarget, new_arm: str) -> str:
    old = _describe_arm(result, result.old, result.old_runs)
    new = _describe_arm(result, result.new, result.new_runs)
    text = f"The target is {describe_target(result)}: {new_arm} {new}, and the old arm {old}."
    if result.estimate is not None:
        return f"{text} On the other seeds, the new arm takes {_describe_ratio(result)}."
    if result.verdict != "unclear":
        if result.low is None:
            return f"{text} The new arm is {result.verdict}."
        return f"{text} The new arm takes {_describe_span(result)} times the time."
    if all(seconds is None for seconds in (*result.old, *result.new)):
        return f"{text} Choose an easier target, or train for longer."
    return f"{text} Which is sooner is unclear."


def _describe_arm(result: TimeToTarget, times: list[float | None], runs: list[RunToTarget]) -> str:
    missed = [run for run, seconds in zip(runs, times, strict=True) if seconds is None]
    if not missed:
        return f"reaches it in {_mean_time(times)}"
    details = []
    if bests := [run.best for run in missed if run.best is not None]:
        mean = " on average" if len(bests) > 1 else ""
        details.append(f"its best is {describe_metric(result.metric, fmean(bests))}{mean}")
    if failed := len(missed) - len(bests):
        details.append(f"{failed} of its runs failed")
    if len(missed) < len(runs):
        details.append(f"otherwise it takes {_mean_time(times)}")
    return f"never reaches it{_on_seeds(len(missed), len(runs))} ({'; '.join(details)})"


def _on_seeds(count: int, seeds: int) -> str:
    return "" if count == seeds else f" on {count} of {seeds} seeds"


def _describe_ratio(result: TimeToTarget) -> str:
    return f"{result.estimate:.2f} times the time ({_describe_span(result)})"


def _describe_span(result: TimeToTarget) -> str:
    """Its ends are rounded outwards, so that the words never claim more than the figures."""
    low = f"{round_down(result.low or 0, 2):.2f}"
    if result.high is None:
        return f"at least {low}" if result.low else "no interval"
    high = f"{round_up(result.high, 2):.2f}"
    return f"{low} to {high}" if result.low else f"at most {high}"


def _mean_time(times: list[float | None]) -> str:
    return _describe_seconds(geometric_mean(each for each in times if each is not None))


def _describe_seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 100 else describe_duration(seconds)


def describe_time_given(result: EqualTime) -> str:
    """What the new arm really had, which is not always what was asked for."""
    if result.ratio is None or result.is_equal:
        return "the same training time"
    return f"{result.ratio:.2f} times the training time"


def describe_equal_time(result: EqualTime) -> str:
    def arm(steps: str, seconds: float | None) -> str:
        if seconds is None:
            return f"{steps} (all runs failed)"
        return f"{steps} in {_describe_seconds(seconds)}"

    limit = "up to " if result.ended_early else ""
    old = arm(f"{result.old_steps:,} steps", result.old_seconds)
    new = arm(f"{limit}{result.new_steps:,}", result.new_seconds)
    return f"For equal time, the old arm trains {old}, and the new arm {new}."


def timed_notes(verdict: Verdict) -> list[str]:
    """Sentences on what limits the time to a target, or the equality of the times."""
    notes = []
    if verdict.time_to_target and not verdict.time_to_target.pairs_from_start:
        notes += _target_notes(verdict.time_to_target)
    if verdict.equal_time:
        notes += _equal_time_notes(verdict.equal_time)
    if any(each and each.timed_apart for each in (verdict.time_to_target, verdict.equal_time)):
        notes.append(
            "The arms did not take turns, as one arm's runs had been timed already. The intervals "
            "do not cover a change in the machine's speed in between."
        )
    return notes


def _target_notes(result: TimeToTarget) -> list[str]:
    notes = []
    for name, runs in (("old", result.old_runs), ("new", result.new_runs)):
        if count := sum(run.from_start for run in runs):
            notes.append(
                f"The {name} arm meets the target from its first step{_on_seeds(count, len(runs))}."
            )
    if result.estimate is not None and sum(each is not None for each in result.old) == 1:
        notes.append("The time to the target has no interval from one seed. Add seeds.")
    return notes


def _equal_time_notes(result: EqualTime) -> list[str]:
    ratio = result.ratio
    if ratio is None or result.is_equal:
        return []
    if result.new_steps == 1:
        cause = "its first step alone takes that long. Train for longer"
    elif result.ended_early and ratio < 1:
        cause = "it ends its runs early"
    else:
        cause = "the timings varied. Longer runs on a quiet machine are steadier"
    return [f"The times are not equal: the new arm took {ratio:.2f} times as long, as {cause}."]


def describe_timed_method(verdict: Verdict) -> str:
    """What a paper's method needs to say of the time to a target and of equal time, if anything."""
    sentences = []
    if verdict.time_to_target:
        sentences.append(
            f"The time to {describe_target(verdict.time_to_target)} is when the validation score "
            "first held that level, on average, over a quarter of the run's validations; the "
            "interval of its ratio joins Student's t over the seeds with a bootstrap over the "
            "validation samples."
        )
    if verdict.equal_time:
        sentences.append(
            "The new arm's number of steps, and its schedule, were fitted to the old arm's "
            "training time."
        )
    if sentences:
        sentences.append("Times include warm-up and compiling, but not validation or checkpoints.")
    return " ".join(sentences)

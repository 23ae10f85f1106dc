"""The parts from which the sentences of a verdict are built.

`without` names the old arm, as in "without it".
"""

from statistics import fmean, median

from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.verdicts import (
    Interval,
    Memory,
    Quality,
    Speed,
)
from workbench_core.studies.numbers import (
    ScoreFormat,
    metric_name,
    round_down,
    round_up,
)
from workbench_core.studies.statistics.scores import NEGLIGIBLE


def format_of(quality: Quality) -> ScoreFormat:
    scores = [*(quality.old or ()), *(quality.new or ())]
    typical = median(map(abs, scores)) if scores else 0
    return ScoreFormat.fitting(quality.metric, quality.low, quality.high, typical)


def negligible_bound(quality: Quality) -> str:
    """Such as "0.3 points", if an unclear interval holds no difference that would matter."""
    if quality.verdict != "unclear" or quality.low is None or quality.high is None:
        return ""
    form = format_of(quality)
    reference = 1 if form.unit else abs(fmean(quality.old or [0]))
    largest = max(-quality.low, quality.high)
    if largest > NEGLIGIBLE * reference:
        return ""
    return form.size(round_up(form.scale * largest, form.digits) / form.scale)


def score_with_interval(score: Interval, form: ScoreFormat) -> str:
    if score.estimate is None:
        return "unknown"
    if score.low is None or score.high is None:
        return form.score(score.estimate)
    return f"{form.score(score.estimate)} ({form.score_span(score.low, score.high)})"


def same_run_clause(quality: Quality) -> str:
    clause = "training does not change: both arms are the very same run"
    if not quality.old:
        return clause
    score = format_of(quality).score(fmean(quality.old))
    return f"{clause}, whose {metric_name(quality.metric)} is {score}"


def quality_clause(quality: Quality, without: str) -> str:
    name = metric_name(quality.metric)
    if quality.failed:
        if quality.verdict == "worse":
            return f"every run failed, and none did {without}"
        if quality.verdict == "better":
            return f"every run finished, and none did {without}"
        return f"the change in {name} is unclear, since {quality.failed} of the runs failed"
    if quality.estimate is None or not quality.old or not quality.new:
        return f"the change in {name} is unclear, since no pair of runs was scored"
    form = format_of(quality)
    old, new = (form.score(fmean(scores)) for scores in (quality.old, quality.new))
    if quality.low is None or quality.high is None:
        cause = "one seed gives" if len(quality.old) == 1 else "scores that never vary give"
        return f"{name} is {new} against {old} {without}, but {cause} no interval"
    span = form.change_span(quality.low, quality.high)
    if bound := negligible_bound(quality):
        return (
            f"{name} shows no difference beyond {bound}: {new} against {old} {without} "
            f"(95% interval {span})"
        )
    if quality.verdict == "unclear":
        return (
            f"{name} is not clearly higher or lower than {without}: {new} against {old} "
            f"({form.change(quality.estimate)}, 95% interval {span})"
        )
    way = "higher" if quality.estimate > 0 else "lower"
    meaning = f", which is {quality.verdict}" if quality.higher_is_better is False else ""
    return (
        f"{name} is {form.size(quality.estimate)} {way} than {without}{meaning}: "
        f"{new} against {old} (95% interval {span})"
    )


def speed_clause(speed: Speed, without: str) -> str:
    if speed.low is None or speed.high is None:
        return "speed is unclear (too few pairs of trials for an interval)"
    span = ratio_span(speed.low, speed.high)
    if speed.verdict == "unclear":
        than = f" than {without}" if without else ""
        return f"training is not clearly faster or slower{than} (95% interval {span} times as fast)"
    compared = f" as {without}" if without else ""
    return f"training is {speed.estimate:.2f} times as fast{compared} (95% interval {span})"


def memory_clause(memory: Memory) -> str:
    if memory.estimate is None or memory.old is None or memory.new is None:
        return "memory cannot be measured on this device"
    sizes = f"{describe_bytes(memory.new)} against {describe_bytes(memory.old)}"
    if memory.low is None or memory.high is None:
        return f"peak memory is {sizes}"
    is_exact = memory.low == memory.high
    if memory.verdict == "same":
        return "peak memory is the same" if is_exact else f"peak memory is about the same ({sizes})"
    if not is_exact:
        sizes += f", 95% interval {ratio_span(memory.low, memory.high)}"
    if memory.verdict == "unclear":
        return f"peak memory is not clearly higher or lower ({sizes})"
    if abs(memory.estimate - 1) < 0.005:
        way = "higher" if memory.new > memory.old else "lower"
        return f"peak memory is {describe_bytes(abs(memory.new - memory.old))} {way} ({sizes})"
    return f"peak memory is {memory.estimate:.2f} times as large ({sizes})"


def memory_ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if abs(ratio - 1) >= 0.005 else f"{ratio:.4f}"


def ratio_span(low: float, high: float) -> str:
    return f"{round_down(low, 2):.2f} to {round_up(high, 2):.2f}"

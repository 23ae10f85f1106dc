"""Puts verdicts into sentences and tables, the same way for the window and the command line."""

from collections.abc import Sequence
from statistics import fmean

from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.verdicts import (
    AblationRow,
    Finding,
    Interval,
    Memory,
    Quality,
    Speed,
    Unanswered,
    Verdict,
    WarmUp,
)
from workbench_core.studies.verdicts.numbers import (
    ScoreFormat,
    counted,
    metric_name,
    round_down,
    round_up,
)
from workbench_core.studies.verdicts.numbers import quality_scale as quality_scale

NEGLIGIBLE = 0.005
_NARROW_SPEED = 0.05
"""An unclear speed within this share of 1 is worded as "no difference beyond ..."."""

Cell = str | float | None


def describe_verdict(row: AblationRow) -> list[str]:
    """The answer in one sentence, followed by the sentences that qualify it."""
    return [describe_headline(row), *describe_details(row)]


def describe_headline(row: AblationRow) -> str:
    """One sentence that says which way round the change is, with its figures."""
    if isinstance(row, Unanswered):
        return f"No answer, since one arm does not train: {row.error}"
    subject = f"With {row.tried}" if row.on_top_of is None else f"With {row.tried} added"
    if row.equal_time:
        subject += " and the same training time"
    without = "without it" if row.trick else "without that change"
    if row.quality.old is not None:
        return f"{subject}, {_quality_clause(row.quality, without)}."
    if row.speed.old:
        return f"{subject}, {_speed_clause(row.speed, without)}, and {_memory_clause(row.memory)}."
    return f"{subject}, nothing was measured."


def describe_details(row: AblationRow) -> list[str]:
    """The sentences that follow the headline."""
    if isinstance(row, Unanswered):
        return []
    sentences = [describe_costs(row), describe_limit(row), _describe_warm_up(row.warm_up)]
    return [sentence for sentence in sentences if sentence] + row.notes


def describe_costs(row: AblationRow) -> str:
    """The sentence on speed and memory. Empty if they are in the headline, or were left out."""
    if isinstance(row, Unanswered) or row.quality.old is None or not row.speed.old:
        return ""
    speed = _speed_clause(row.speed, without="")
    return f"{speed[0].upper()}{speed[1:]}, and {_memory_clause(row.memory)}."


def describe_scores(row: AblationRow) -> str:
    """Both arms' scores, each with its own interval. Empty if quality was not measured."""
    old, new = row.quality.old_score, row.quality.new_score
    if old is None or new is None:
        return ""
    form = _format_of(row.quality)
    name = metric_name(row.quality.metric)
    return f"The {name} is {_score(new, form)} with it, and {_score(old, form)} without it."


def describe_limit(row: AblationRow) -> str:
    """Whether seeds or samples limit the answer on quality, and how many more would settle it."""
    quality = row.quality
    limit = quality.limit
    if limit is None:
        return ""
    seed = "repeat" if quality.folds else "seed"
    sample = "sample" if quality.folds else "validation sample"
    noun = seed if limit.by == "seeds" else sample
    cause = f"The number of {noun}s limits this answer"
    if quality.verdict != "unclear" or _negligible_bound(quality):
        return f"{cause}: more of them would narrow the interval most."
    needed = []
    if limit.more_seeds:
        needed.append(counted(limit.more_seeds, f"more {seed}"))
    if limit.more_samples:
        needed.append(counted(limit.more_samples, f"more {sample}"))
    if not needed:
        return f"{cause}, and the difference is too small for any practical number to settle it."
    return f"{cause}: if the difference is real, about {' or '.join(needed)} would settle it."


def advised_seeds(rows: Sequence[AblationRow]) -> int | None:
    """The fewest added seeds that are likely to settle a row. None if seeds would settle none."""
    limits = [row.quality.limit for row in rows if row.quality.verdict == "unclear"]
    counts = [limit.more_seeds for limit in limits if limit and limit.by == "seeds"]
    return min((count for count in counts if count), default=None)


def describe_briefly(row: AblationRow) -> str:
    """The short form, for beside a toggle or in a table."""
    if isinstance(row, Unanswered):
        return describe_headline(row)
    parts = []
    if row.quality.old is not None:
        parts.append(describe_quality(row.quality))
    if row.speed.old:
        parts += [describe_speed(row.speed), describe_memory(row.memory)]
    if not parts:
        return " ".join(row.notes)
    return "; ".join(parts)


def describe_ablation(rows: Sequence[AblationRow]) -> str:
    """One sentence on a whole ablation: on quality if that was measured, and otherwise on speed."""
    if not rows:
        return "No row is finished."
    if any(row.quality.old is not None for row in rows):
        what = metric_name(rows[0].quality.metric)
        verdicts = {row.tried: row.quality.verdict for row in rows}
    else:
        what = "speed"
        verdicts = {row.tried: row.speed.verdict for row in rows}
    clauses = []
    for direction in ("better", "worse"):
        if names := [name for name, verdict in verdicts.items() if verdict == direction]:
            clauses.append(f"{direction} with {', '.join(names)}")
    how = "added one at a time" if rows[0].on_top_of is not None else "each against its absence"
    subject = f"Of {counted(len(rows), 'trick')}, {how}"
    if not clauses:
        return f"{subject}, none was shown to change {what}."
    return f"{subject}, {what} is {', and '.join(clauses)}."


def describe_quality(quality: Quality) -> str:
    """The short form, such as "accuracy +0.8 points (+0.4 to +1.2)"."""
    name = metric_name(quality.metric)
    if quality.old is None:
        return f"{name} not measured"
    if quality.failed:
        return f"{name} {quality.verdict} ({quality.failed} of the runs failed)"
    if quality.estimate is None or quality.low is None or quality.high is None:
        return f"{name} unclear (too few seeds for an interval)"
    if bound := _negligible_bound(quality):
        return f"{name}: no difference beyond {bound}"
    form = _format_of(quality)
    span = form.change_span(quality.low, quality.high)
    if quality.verdict == "unclear":
        return f"{name} unclear ({span}{form.unit})"
    return f"{name} {form.change(quality.estimate)} ({span})"


def describe_speed(speed: Finding) -> str:
    """The short form, such as "1.31 times as fast (1.27 to 1.36)"."""
    if speed.low is None or speed.high is None:
        return "speed unclear (too few pairs of trials for an interval)"
    span = _ratio_span(speed.low, speed.high)
    if speed.verdict != "unclear":
        return f"{speed.estimate:.2f} times as fast ({span})"
    largest = max(1 - speed.low, speed.high - 1)
    if largest <= _NARROW_SPEED:
        return f"speed: no difference beyond {max(round_up(largest, 2), 0.01):.0%}"
    return f"speed unclear ({span} times as fast)"


def describe_memory(memory: Memory) -> str:
    """The short form, such as "0.42 times the peak memory"."""
    if memory.estimate is None:
        return "memory cannot be measured on this device"
    if memory.verdict == "same":
        return "the same peak memory"
    return f"{_memory_ratio(memory.estimate)} times the peak memory"


def verdict_table(rows: Sequence[AblationRow]) -> list[list[Cell]]:
    """The raw figures, with the header as the first row."""
    header: list[Cell] = ["tried"]
    for part in ("speed", "memory", "quality"):
        header += _finding_header(part)
    header += ["old score", "new score"]
    has_target = any(_time_to_target(row) for row in rows)
    if has_target:
        header += _finding_header("time to target")
    table = [header]
    for row in rows:
        cells: list[Cell] = [row.tried]
        for finding in (row.speed, row.memory, row.quality):
            cells += _finding_cells(finding)
        for score in (row.quality.old_score, row.quality.new_score):
            cells.append(score.estimate if score else None)
        if has_target:
            cells += _finding_cells(_time_to_target(row))
        table.append(cells)
    return table


def _finding_header(part: str) -> list[Cell]:
    return [part, f"{part} low", f"{part} high", f"{part} verdict"]


def _finding_cells(finding: Finding | None) -> list[Cell]:
    if finding is None:
        return [None, None, None, "unclear"]
    return [finding.estimate, finding.low, finding.high, finding.verdict]


def _time_to_target(row: AblationRow) -> Finding | None:
    return row.time_to_target if isinstance(row, Verdict) else None


def _format_of(quality: Quality) -> ScoreFormat:
    return ScoreFormat.fitting(quality.metric, quality.low, quality.high)


def _negligible_bound(quality: Quality) -> str:
    """Such as "0.3 points", if an unclear interval holds no difference that would matter."""
    if quality.verdict != "unclear" or quality.low is None or quality.high is None:
        return ""
    form = _format_of(quality)
    reference = 1 if form.unit else abs(fmean(quality.old or [0]))
    largest = max(-quality.low, quality.high)
    if largest > NEGLIGIBLE * reference:
        return ""
    return form.size(round_up(form.scale * largest, form.digits) / form.scale)


def _score(score: Interval, form: ScoreFormat) -> str:
    if score.estimate is None:
        return "unknown"
    if score.low is None or score.high is None:
        return form.score(score.estimate)
    return f"{form.score(score.estimate)} ({form.score_span(score.low, score.high)})"


def _quality_clause(quality: Quality, without: str) -> str:
    name = metric_name(quality.metric)
    if quality.failed:
        if quality.verdict == "worse":
            return f"every run failed, and none did {without}"
        if quality.verdict == "better":
            return f"every run finished, and none did {without}"
        return f"the change in {name} is unclear, since {quality.failed} of the runs failed"
    if quality.estimate is None or not quality.old or not quality.new:
        return f"the change in {name} is unclear, since no pair of runs was scored"
    form = _format_of(quality)
    old, new = (form.score(fmean(scores)) for scores in (quality.old, quality.new))
    if quality.low is None or quality.high is None:
        return f"{name} is {new} against {old} {without}, but one seed gives no interval"
    span = form.change_span(quality.low, quality.high)
    if bound := _negligible_bound(quality):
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


def _speed_clause(speed: Speed, without: str) -> str:
    if speed.low is None or speed.high is None:
        return "speed is unclear (too few pairs of trials for an interval)"
    span = _ratio_span(speed.low, speed.high)
    if speed.verdict == "unclear":
        than = f" than {without}" if without else ""
        return f"training is not clearly faster or slower{than} (95% interval {span} times as fast)"
    compared = f" as {without}" if without else ""
    return f"training is {speed.estimate:.2f} times as fast{compared} (95% interval {span})"


def _memory_clause(memory: Memory) -> str:
    if memory.estimate is None or memory.old is None or memory.new is None:
        return "memory cannot be measured on this device"
    if memory.verdict == "same":
        return "peak memory is the same"
    sizes = f"{describe_bytes(memory.new)} against {describe_bytes(memory.old)}"
    if abs(memory.estimate - 1) < 0.005:
        way = "higher" if memory.new > memory.old else "lower"
        return f"peak memory is {describe_bytes(abs(memory.new - memory.old))} {way} ({sizes})"
    return f"peak memory is {memory.estimate:.2f} times as large ({sizes})"


def _memory_ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if abs(ratio - 1) >= 0.005 else f"{ratio:.4f}"


def _ratio_span(low: float, high: float) -> str:
    return f"{round_down(low, 2):.2f} to {round_up(high, 2):.2f}"


def _describe_warm_up(warm_up: WarmUp) -> str:
    """Empty unless the arms differ by a second or more."""
    if warm_up.old is None or warm_up.new is None or abs(warm_up.new - warm_up.old) < 1:
        return ""
    text = f"Warm-up, compiling included, takes {warm_up.new:.1f} s against {warm_up.old:.1f} s"
    if step := warm_up.pays_off_at_step:
        return f"{text}, and pays off at step {step:,}; the run has {warm_up.total_steps:,}."
    if warm_up.new > warm_up.old:
        return f"{text}, and was not shown to pay off."
    return f"{text}."

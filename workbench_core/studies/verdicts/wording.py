"""Puts verdicts into sentences, the same way for the window and the command line."""

from collections.abc import Mapping, Sequence

from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.verdicts import (
    AblationRow,
    Direction,
    Finding,
    Memory,
    Quality,
    Unanswered,
    Verdict,
    WarmUp,
)
from workbench_core.studies.numbers import (
    metric_name,
    roughly,
    round_up,
)
from workbench_core.studies.verdicts.clauses import (
    format_of,
    memory_clause,
    memory_ratio,
    negligible_bound,
    quality_clause,
    ratio_span,
    same_run_clause,
    score_with_interval,
    speed_clause,
)
from workbench_core.studies.verdicts.timed_wording import (
    describe_equal_time,
    describe_target,
    describe_time_given,
    describe_time_to_target,
    timed_notes,
)

_NARROW_SPEED = 0.05
"""An unclear speed within this share of 1 is worded as "no difference beyond ..."."""

_SOONER = {
    "better": "reaches {} sooner",
    "worse": "slower to reach {}",
    "unclear": "time to {} unclear",
}


def describe_verdict(row: AblationRow) -> list[str]:
    """The answer, followed by the sentences that qualify it."""
    return [*_answer(row), *describe_details(row)]


def is_on_commands(row: AblationRow) -> bool:
    return isinstance(row, Verdict) and row.commands is not None


def describe_old_arm(row: AblationRow) -> str:
    """Such as "without it" or "with train.lr=0.001"."""
    if is_on_commands(row):
        return "with the old command"
    if isinstance(row, Verdict) and row.instead_of:
        return f"with {row.instead_of}"
    return "without it" if row.trick else "without that change"


def describe_headline(row: AblationRow) -> str:
    """One sentence that says which way round the change is, with its figures."""
    if isinstance(row, Unanswered):
        return f"No answer, since one arm does not train: {row.error}"
    subject = "With the new command" if row.commands else f"With {row.trick or row.tried}"
    if row.on_top_of is not None:
        subject += " added"
    if row.equal_time:
        subject += f" and {describe_time_given(row.equal_time)}"
    without = describe_old_arm(row)
    if row.same_run:
        return f"{subject}, {same_run_clause(row.quality)}."
    if row.quality.old is not None:
        return f"{subject}, {quality_clause(row.quality, without)}."
    return f"{subject}, {speed_clause(row.speed, without)}, and {memory_clause(row.memory)}."


def describe_answer(row: AblationRow) -> str:
    """How much sooner the target is reached if that was asked, and then the headline."""
    return " ".join(_answer(row))


def _answer(row: AblationRow) -> list[str]:
    if isinstance(row, Verdict) and row.time_to_target:
        new_arm = f"the arm with {row.trick or row.tried}"
        return [describe_time_to_target(row.time_to_target, new_arm), describe_headline(row)]
    return [describe_headline(row)]


def describe_details(row: AblationRow) -> list[str]:
    """The sentences that follow the answer."""
    sentences = [_on_equal_time(row), describe_costs(row), describe_limit(row), *_caveats(row)]
    return [sentence for sentence in sentences if sentence]


def describe_remarks(row: AblationRow) -> list[str]:
    """The sentences on equal time, on warm-up, and on what the figures leave out."""
    return [sentence for sentence in (_on_equal_time(row), *_caveats(row)) if sentence]


def _on_equal_time(row: AblationRow) -> str:
    if isinstance(row, Verdict) and row.equal_time:
        return describe_equal_time(row.equal_time)
    return ""


def _caveats(row: AblationRow) -> list[str]:
    if isinstance(row, Unanswered):
        return []
    sentences = [_describe_warm_up(row.warm_up), *timed_notes(row), *row.notes]
    return [sentence for sentence in sentences if sentence]


def describe_costs(row: AblationRow) -> str:
    """The sentence on speed and memory. Empty if they are in the headline, or were left out."""
    if isinstance(row, Unanswered) or not row.speed.old or not _answers_quality(row):
        return ""
    speed = speed_clause(row.speed, without="")
    return f"{speed[0].upper()}{speed[1:]}, and {memory_clause(row.memory)}."


def describe_scores(row: AblationRow) -> str:
    """Both arms' scores, each with its own interval. Empty if quality was not measured."""
    old, new = row.quality.old_score, row.quality.new_score
    if old is None or new is None:
        return ""
    form = format_of(row.quality)
    name = metric_name(row.quality.metric)
    with_it, without_it = (score_with_interval(score, form) for score in (new, old))
    if is_on_commands(row):
        return f"The {name} is {with_it} with the new command, and {without_it} with the old."
    return f"The {name} is {with_it} with it, and {without_it} without it."


def describe_limit(row: AblationRow) -> str:
    """Whether seeds or samples limit the answer on quality, and how many more would settle it."""
    quality = row.quality
    limit = quality.limit
    if limit is None or isinstance(row, Unanswered):
        return ""
    seed = "repeat" if quality.folds else "seed"
    sample = "sample" if quality.folds else "validation sample"
    more = {seed: limit.more_seeds, sample: roughly(limit.more_samples or 0)}
    scarce, other = (seed, sample) if limit.by == "seeds" else (sample, seed)
    answer = "this answer"
    if row.time_to_target:  # That is an answer too, which may be unclear when this one is not.
        answer = f"the answer on the final {metric_name(quality.metric)}"
    if quality.verdict != "unclear" or negligible_bound(quality):
        subject = answer[0].upper() + answer[1:]
        return f"{subject} is settled. More {scarce}s would narrow its interval most."
    cause = f"The number of {scarce}s limits {answer}"
    needed = [counted(count, f"more {noun}") for noun in (scarce, other) if (count := more[noun])]
    if not needed:
        return f"{cause} most, but it would take both more {seed}s and more {sample}s to settle it."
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
    if row.same_run:
        parts.append(f"no effect on {metric_name(row.quality.metric)}")
    elif row.quality.old is not None:
        parts.append(describe_quality(row.quality))
    if row.time_to_target:
        parts.append(
            _SOONER[row.time_to_target.verdict].format(describe_target(row.time_to_target))
        )
    if row.speed.old:
        parts += [describe_speed(row.speed), describe_memory(row.memory)]
    return "; ".join(parts)


def describe_ablation(rows: Sequence[AblationRow]) -> str:
    """One sentence on a whole ablation: on any target, and on quality or else on speed."""
    if not rows:
        return "No row is finished."
    findings = []
    times = {row.tried: row.time_to_target for row in rows if isinstance(row, Verdict)}
    if first := next(filter(None, times.values()), None):
        sooner = {name: time.verdict for name, time in times.items() if time}
        findings.append(_sum_up(f"the time to {describe_target(first)}", sooner))
    if any(map(_answers_quality, rows)):
        quality = {row.tried: row.quality.verdict for row in rows}
        findings.append(_sum_up(metric_name(rows[0].quality.metric), quality))
    else:
        findings.append(_sum_up("speed", {row.tried: row.speed.verdict for row in rows}))
    planned = max((row.comparisons for row in rows if isinstance(row, Verdict)), default=0)
    tricks = counted(len(rows), "trick")
    if len(rows) < planned:
        tricks = f"the first {len(rows)} of {planned} tricks"
    how = "Adding" if rows[0].on_top_of is not None else "Taking away"
    return f"{how} {tricks}, one at a time, shows {'; and '.join(findings)}."


def _sum_up(what: str, verdicts: Mapping[str, Direction]) -> str:
    clauses = []
    for direction in ("better", "worse"):
        if names := [name for name, verdict in verdicts.items() if verdict == direction]:
            clauses.append(f"{direction} with {', '.join(names)}")
    if not clauses:
        return f"no clear change in {what}"
    return f"that {what} is {', and '.join(clauses)}"


def describe_quality(quality: Quality) -> str:
    """The short form, such as "accuracy +0.8 points (+0.4 to +1.2)"."""
    name = metric_name(quality.metric)
    if quality.old is None:
        return f"{name} not measured"
    if quality.failed:
        return f"{name} {quality.verdict} ({quality.failed} of the runs failed)"
    if quality.estimate is None or quality.low is None or quality.high is None:
        return f"{name} unclear (too few seeds for an interval)"
    if bound := negligible_bound(quality):
        return f"{name}: no difference beyond {bound}"
    form = format_of(quality)
    span = form.change_span(quality.low, quality.high)
    if quality.verdict == "unclear":
        return f"{name} unclear ({span}{form.unit})"
    return f"{name} {form.change(quality.estimate)} ({span})"


def describe_speed(speed: Finding) -> str:
    """The short form, such as "1.31 times as fast (1.27 to 1.36)"."""
    if speed.low is None or speed.high is None:
        return "speed unclear (too few pairs of trials for an interval)"
    span = ratio_span(speed.low, speed.high)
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
    return f"{memory_ratio(memory.estimate)} times the peak memory"


def _answers_quality(row: AblationRow) -> bool:
    return row.quality.old is not None or (isinstance(row, Verdict) and row.same_run)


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

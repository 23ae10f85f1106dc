"""Puts a sweep into sentences and tables, the same way for the window and the command line."""

from collections import Counter

from workbench_core.spec.experiment.changes import describe_value, describe_values
from workbench_core.spec.experiment.formatting import counted, describe_metric, metric_title
from workbench_core.spec.protocol.sweeps import Confirmation, SweepPlan
from workbench_core.spec.protocol.verdicts import Interval
from workbench_core.store.sample_scores import PART_NAMES
from workbench_core.store.tables import format_cell
from workbench_core.studies.sweeps.axes import is_number
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.settings import Setting

IMPORTANCE_TITLE = "Share of the variance in scores"
WITHIN_CHANCE = "within chance"
TOO_FEW_FOR_IMPORTANCE = "Importances need more finished runs: more seeds, values or trials."


def score_title(sweep: Explanation) -> str:
    """Such as `Accuracy, choosing half`."""
    return f"{metric_title(sweep.metric) or 'Score'}, {PART_NAMES[sweep.part]}"


def describe_start(plan: SweepPlan, jobs: int) -> str:
    """What the list of studies says of a sweep until someone has seen its jobs end."""
    winner = " Its winner is unconfirmed." if plan.varied_keys else ""
    return f"A sweep of {counted(jobs, 'run')}.{winner}"


def describe_result(sweep: Explanation) -> str:
    """The winner and how far its score can be trusted, or else the mean over the seeds."""
    if sweep.winner is None:
        result = _describe_without_winner(sweep)
    elif sweep.confirmation is None or sweep.open_jobs:
        result = _describe_unconfirmed(sweep, sweep.winner)
    else:
        result = _describe_confirmed(sweep, sweep.winner, sweep.confirmation)
    if not sweep.open_jobs:
        return result
    ended = len(sweep.jobs) - sweep.open_jobs
    return f"{ended} of {counted(len(sweep.jobs), 'run')} ended. {result}".rstrip()


def describe_caveats(sweep: Explanation) -> list[str]:
    """What a reader must know besides the result."""
    caveats = []
    if sweep.winner and sweep.confirmation and not sweep.open_jobs:
        caveats.append(f"The winner was chosen on other samples. {_luck(sweep, sweep.winner)}")
    if sweep.importances and not any(sweep.importances.keys.values()):
        caveats.append("The settings differ no more than chance allows, so others may do as well.")
    if sweep.seed_mean and sweep.part == "held_back":
        caveats.append("These runs choose by validation, so they saw only the other half of it.")
    errors = [job.error for job in sweep.jobs if job.outcome == "failed"]
    if errors:
        caveats.append(f"{counted(len(errors), 'run')} failed. The first said: {errors[0]}")
    return caveats


def describe_marks(sweep: Explanation) -> str:
    """The key to the charts."""
    if sweep.winner is None:
        return ""
    if any(setting.deviation is not None for setting in sweep.settings):
        return "Large dots are means and small ones are seeds. The best setting is orange."
    return "The best setting is orange."


def _describe_without_winner(sweep: Explanation) -> str:
    if not sweep.metric:
        return "The runs have different tasks, whose scores cannot be compared. There is no winner."
    if mean := sweep.seed_mean:
        kind = "held-back" if sweep.part == "held_back" else "validation"
        return (
            f"{metric_title(sweep.metric)} is {_describe_score(sweep.metric, mean.score)}, over "
            f"{counted(mean.seeds, 'seed')} and {counted(mean.samples, f'{kind} sample')}."
        )
    if sweep.open_jobs:
        return ""
    if any(job.score for job in sweep.jobs):
        return "The runs' files are gone, so their mean has no interval."
    if any(job.outcome == "finished" for job in sweep.jobs):
        return "No run has a score to compare. Give the experiment more validation samples."
    return "No run finished, so there is no result."


def _describe_unconfirmed(sweep: Explanation, winner: Setting) -> str:
    role = "The best so far" if sweep.open_jobs else "The winner"
    return f"{role}, unconfirmed, is {_name(sweep, winner)}. {_luck(sweep, winner)}"


def _describe_confirmed(sweep: Explanation, winner: Setting, confirmation: Confirmation) -> str:
    errors = confirmation.errors
    if not confirmation.seeds:
        return (
            f"The winner, unconfirmed, is {_name(sweep, winner)}. It got no score on any new seed: "
            f"{errors[0]}"
        )
    sentence = (
        f"The winner is {_name(sweep, winner)}. {metric_title(sweep.metric)} on "
        f"{counted(len(confirmation.seeds), 'new seed')} and "
        f"{counted(confirmation.samples, 'held-back sample')} is "
        f"{_describe_score(sweep.metric, confirmation.score)}."
    )
    if errors:
        sentence += f" It failed on {counted(len(errors), 'other new seed')}: {errors[0]}"
    return sentence


def _luck(sweep: Explanation, winner: Setting) -> str:
    assert winner.mean is not None
    score = describe_metric(sweep.metric, winner.mean)
    compared = sum(setting.mean is not None for setting in sweep.settings)
    if compared == 1:
        return f"It is the only setting with a score, which is {score} on the choosing half."
    return (
        f"Its {score} on the choosing half is the best of {compared} settings, so luck is likely "
        "to flatter it."
    )


def _name(sweep: Explanation, setting: Setting) -> str:
    """A search's numbers are rounded here. The saved table and the jobs have them in full."""
    return describe_values({key: _value_text(setting, key) for key in sweep.plan.varied_keys})


def _value_text(setting: Setting, key: str) -> str:
    value = setting.values[key]
    is_searched = key in setting.jobs[0].search
    return format_cell(value) if is_searched and is_number(value) else describe_value(value)


def _describe_score(metric: str, score: Interval) -> str:
    assert score.estimate is not None
    estimate = describe_metric(metric, score.estimate)
    if score.low is None or score.high is None:
        return f"{estimate} (too few samples for an interval)"
    low, high = describe_metric(metric, score.low), describe_metric(metric, score.high)
    return f"{estimate} (95% interval {low} to {high})"


def settings_table(sweep: Explanation, as_text: bool = False) -> list[list[object]]:
    """A header, then a row for each setting, best first. `as_text` formats it for reading."""
    keys = sweep.plan.varied_keys
    table: list[list[object]] = [[*keys, score_title(sweep), "SD", "Seeds", "Other runs"]]
    for setting in sweep.settings:
        row: list[object] = []
        for key in keys:
            value = setting.values[key]
            row.append(value if is_number(value) and not as_text else _value_text(setting, key))
        for figure in (setting.mean, setting.deviation):
            is_formatted = as_text and figure is not None
            row.append(describe_metric(sweep.metric, figure or 0) if is_formatted else figure)
        table.append([*row, len(setting.scores), _describe_unscored(setting)])
    return table


def _describe_unscored(setting: Setting) -> str:
    """Such as `1 failed, 2 to come`."""
    words = {"": "to come", "finished": "without a score"}
    unscored = (job for job in setting.jobs if job.score is None)
    counts = Counter(words.get(job.outcome, job.outcome) for job in unscored)
    return ", ".join(f"{count} {word}" for word, count in counts.items())


def importance_rows(sweep: Explanation) -> list[tuple[str, float, str]]:
    """The name, the share and its text, for each key and then for the seeds."""
    if sweep.importances is None:
        return []
    rows = []
    for key, share in sweep.importances.keys.items():
        rows.append((key, share or 0, WITHIN_CHANCE if share is None else _percent(share)))
    if (seeds := sweep.importances.seeds) is not None:
        rows.append(("Seed noise", seeds, _percent(seeds)))
    return rows


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"

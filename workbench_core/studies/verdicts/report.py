"""What the commands and the Python API both report of verdicts and ablations."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import JsonValue

from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.protocol.verdicts import AblationRow, Verdict
from workbench_core.studies.verdicts import wording
from workbench_core.studies.verdicts.timed_wording import describe_time_to_target


def verdict_json(row: AblationRow, method: str) -> dict[str, JsonValue]:
    """What `--json` prints of one verdict."""
    return {**row.to_json(), "summary": verdict_summary(row), "method": method}


def verdict_summary(row: AblationRow) -> str:
    return f"{wording.describe_answer(row)} {wording.describe_costs(row)}".rstrip()


def ablation_table(rows: Sequence[AblationRow]) -> list[list[str]]:
    """A header, then a row in words for each trick."""
    header = ["Trick", "With it, compared with without it"]
    table = [[row.tried, wording.describe_briefly(row)] for row in rows]
    if any(row.quality.old for row in rows):
        header[1:1] = ["Without", "With"]
        for cells, row in zip(table, rows, strict=True):
            cells[1:1] = _mean_scores(row)
    return [header, *table]


def _mean_scores(row: AblationRow) -> list[str]:
    quality = row.quality
    if not quality.old or not quality.new:
        return ["", ""]
    return [describe_metric(quality.metric, fmean(arm)) for arm in (quality.old, quality.new)]


def ablation_remarks(rows: Sequence[AblationRow]) -> list[str]:
    """The sentences that qualify the rows. One that holds for only some tricks names them."""
    tricks_by_sentence: dict[str, list[str]] = {}
    for row in rows:
        sentences = [wording.describe_limit(row), *wording.describe_remarks(row)]
        if isinstance(row, Verdict) and row.time_to_target:
            sentences.insert(0, describe_time_to_target(row.time_to_target))
        for sentence in filter(None, sentences):
            tricks_by_sentence.setdefault(sentence, []).append(row.tried)
    return [
        sentence if len(tricks) == len(rows) else f"{', '.join(tricks)}: {sentence}"
        for sentence, tricks in tricks_by_sentence.items()
    ]

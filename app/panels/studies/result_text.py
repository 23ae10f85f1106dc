"""The words and the table of a study's result, whatever its kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from app.state.saved_studies import ListedStudy
from app.state.verdict_choices import describe_settings
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.formatting import counted
from workbench_core.spec.protocol.verdicts import AblationRow, Verdict
from workbench_core.studies.folds.wording import describe_folds, folds_method, folds_table
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts import wording
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.table import verdict_table


@dataclass(frozen=True)
class ResultText:
    """A part is empty if the study does not have it, or does not have it yet."""

    headline: str = ""
    scores: str = ""
    limit: str = ""
    """Whether seeds or samples limit the answer."""
    notes: Sequence[str] = ()
    method: str = ""
    table: Sequence[Sequence[object]] = ()
    """The header, and then the rows."""


def result_text(study: Study, row: int | None) -> ResultText:
    """`row` picks one row of an ablation."""
    if tuned := study.tuned:
        trials = [("Tried", "Result"), *tuned.trials]
        proposal = f"It proposes {describe_values(tuned.values)}." if tuned.values else ""
        return ResultText(tuned.summary, scores=proposal, table=trials)
    if folds := study.cross_validation:
        headline, *notes = describe_folds(folds)
        return ResultText(
            headline,
            notes=notes,
            method=folds_method(folds),
            table=folds_table(folds, readable=True),
        )
    if not study.rows:
        return ResultText()
    method = describe_method(study.rows, study.question.settings)
    table = verdict_table(study.rows)
    if row is None:
        return ResultText(
            headline=wording.describe_ablation(study.rows),
            limit=_advice_on_rows(study),
            notes=_notes_on_rows(study.rows),
            method=method,
            table=table,
        )
    verdict = study.rows[row]
    scores = [wording.describe_scores(verdict), wording.describe_costs(verdict)]
    return ResultText(
        headline=wording.describe_answer(verdict),
        scores=" ".join(filter(None, scores)),
        limit=wording.describe_limit(verdict),
        notes=wording.describe_remarks(verdict),
        method=method,
        table=table,
    )


def _advice_on_rows(study: Study) -> str:
    if not study.question.takes_seeds:
        return ""
    advised = wording.advised_seeds(study.rows)
    if advised is None:
        return "Choose a trick above the figure to see what limits its answer."
    more = counted(advised, f"more {seed_noun(study)}")
    return f"About {more} would settle one of the unclear rows, if its difference is real."


def _notes_on_rows(rows: Sequence[AblationRow]) -> list[str]:
    """A note that holds for every row is given once, and any other with its row's name."""
    verdicts = [row for row in rows if isinstance(row, Verdict)]
    notes = []
    for row in rows:
        if not isinstance(row, Verdict):
            notes.append(f"{row.tried}: {wording.describe_headline(row)}")
        for note in row.notes:
            is_shared = len(verdicts) > 1 and all(note in each.notes for each in verdicts)
            notes.append(note if is_shared else f"{row.tried}: {note}")
    return list(dict.fromkeys(notes))


def describe_state(study: ListedStudy) -> str:
    """Its date, its status and how it was asked, such as "26 Dec 10:55 · finished · 5 seeds"."""
    parts = [f"{datetime.fromisoformat(study.updated).astimezone():%d %b %H:%M}"]
    if isinstance(study, Study):
        settings = study.question.settings
        parts.append(study.status)
        if study.question.takes_seeds:
            parts.append(counted(settings.seeds, seed_noun(study)))
        parts += describe_settings(settings)
    return "  ·  ".join(parts)


def seed_noun(study: Study) -> str:
    return "repeat" if study.question.settings.folds else "seed"

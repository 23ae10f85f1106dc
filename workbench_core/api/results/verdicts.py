"""The results of `verdict`, `judge` and `ablate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue, PrivateAttr

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.errors import InputError, suggest
from workbench_core.spec.protocol import verdicts
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts import report, wording
from workbench_core.studies.verdicts.method import describe_method
from workbench_core.studies.verdicts.table import verdict_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Verdict(Result, verdicts.Verdict):
    """Whether a change helps. Its attributes are the keys of `trickbench verdict --json`.

    `quality`, `speed` and `memory` each have an `estimate`, `low`, `high` and `verdict`.
    """

    summary: str
    """The answer in a sentence or two."""
    method: str
    """How it was measured, in words that can be pasted into a paper."""
    error: str | None = None
    """In an ablation, why one arm of this trick does not train. Its findings are then empty."""
    _row: verdicts.AblationRow = PrivateAttr()

    @classmethod
    def of(cls, study: Study, row: verdicts.AblationRow) -> Self:
        fields = dict(row) | {
            "study": study.id,
            "summary": report.verdict_summary(row),
            "method": describe_method(study.rows, study.question.settings),
        }
        if isinstance(row, verdicts.Unanswered):
            fields |= {
                "speed": dict(row.speed, old=[], new=[]),
                "memory": dict(row.memory, old=None, new=None),
                "warm_up": dict.fromkeys(verdicts.WarmUp.model_fields),
                "reused": 0,
            }
        verdict = cls.model_validate(fields)
        verdict._row = row
        return verdict

    def to_json(self) -> dict[str, JsonValue]:
        """What the command prints with `--json`."""
        return report.verdict_json(self._row, self.method)

    def table(self) -> Table:
        return verdict_table([self._row])

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import verdict_figure

        if self.error:
            raise InputError(f"There is nothing to draw. {self.summary}")
        return verdict_figure(self._row)

    def _sentences(self) -> list[str]:
        return [wording.describe_answer(self._row), *wording.describe_details(self._row)]

    def _repr_html_(self) -> str:
        answer, *details = self._sentences()
        return notebook.block(
            notebook.headline(answer),
            "" if self.error else notebook.picture(self._draw(), answer),
            notebook.paragraphs([*details, f"Saved as the study {self.study}."]),
            notebook.folded("Method", self.method),
        )


class Ablation(Result):
    """A verdict on each trick that is on. Iterate over it, or look one up as `ablation["ema"]`."""

    def __init__(self, study: Study) -> None:
        self._saved = study
        self.study: str = study.id
        """The id of the saved study."""
        self.rows: list[Verdict] = [Verdict.of(study, row) for row in study.rows]
        self.summary: str = wording.describe_ablation(study.rows)
        self.method: str = describe_method(study.rows, study.question.settings)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.rows)

    def __getitem__(self, trick: str | int) -> Verdict:
        if not isinstance(trick, str):
            return self.rows[trick]
        by_name = {row.tried: row for row in self.rows}
        if trick not in by_name:
            raise InputError(f"This ablation has no trick '{trick}'. {suggest(trick, by_name)}")
        return by_name[trick]

    def __contains__(self, trick: object) -> bool:
        return any(row.tried == trick for row in self.rows)

    def to_json(self) -> list[dict[str, JsonValue]]:
        """What the command prints with `--json`."""
        return [row.to_json() for row in self.rows]

    def table(self) -> Table:
        return verdict_table(self._saved.rows)

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import study_figure

        figure = study_figure(self._saved)
        if figure is None:
            raise InputError(f"There is nothing to draw. {self.summary}")
        return figure

    def _sentences(self) -> list[str]:
        rows = self._saved.rows
        each = [f"{row.tried}: {wording.describe_briefly(row)}" for row in rows]
        return [self.summary, *each, *report.ablation_remarks(rows)]

    def _repr_html_(self) -> str:
        rows = self._saved.rows
        remarks = [*report.ablation_remarks(rows), f"Saved as the study {self.study}."]
        return notebook.block(
            notebook.headline(self.summary),
            notebook.picture(self._draw(), self.summary) if rows else "",
            notebook.table(report.ablation_table(rows), most=len(rows)),
            notebook.paragraphs(remarks),
            notebook.folded("Method", self.method),
        )

"""The result of `sweep`."""

from typing import TYPE_CHECKING, Self

from pydantic import JsonValue, PrivateAttr

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.errors import InputError
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps import wording
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.report import SweepReport, sweep_report
from workbench_core.studies.sweeps.study import explain_sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Sweep(Result, SweepReport):
    """A sweep as it stood. Its attributes are the keys of `trickbench studies show --json`."""

    _explanation: Explanation = PrivateAttr()

    @classmethod
    def of(cls, study: Study) -> Self:
        explanation = explain_sweep(study)
        sweep = cls(**dict(sweep_report(explanation, study)))
        sweep._explanation = explanation
        return sweep

    def to_json(self) -> dict[str, JsonValue]:
        """What `trickbench studies show` prints with `--json`."""
        return self.model_dump()

    def table(self) -> Table:
        return wording.settings_table(self._explanation)

    @property
    def _has_scores(self) -> bool:
        return any(setting.seeds for setting in self.settings)

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import sweep_figure

        if not self._has_scores:
            raise InputError(f"No run of this sweep has a score to draw. {self.summary}")
        return sweep_figure(self._explanation)

    def _sentences(self) -> list[str]:
        sentences = [self.summary, *wording.describe_caveats(self._explanation)]
        if self._explanation.open_jobs or self._explanation.awaits_confirmation:
            sentences.append(f'tb.resume_study("{self.study}") takes this sweep to its end.')
        return sentences

    def _repr_html_(self) -> str:
        if self._has_scores:  # The figure holds the summary.
            top = notebook.picture(self._draw(), self.summary)
        else:
            top = notebook.headline(self.summary)
        return notebook.block(
            top,
            notebook.table(wording.settings_table(self._explanation, as_text=True)),
            notebook.paragraphs([*self._sentences()[1:], f"Saved as the study {self.study}."]),
        )

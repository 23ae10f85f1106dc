"""The result of `cross_validate`."""

from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.spec.protocol import folds
from workbench_core.studies.folds.wording import describe_folds, folds_method, folds_table
from workbench_core.studies.saved.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CrossValidation(Result, folds.CrossValidation):
    """The score over all folds. Its attributes are the keys of `trickbench run --folds --json`."""

    study: str
    """The id of the saved study."""
    summary: str
    method: str

    @classmethod
    def of(cls, study: Study) -> Self:
        result = study.cross_validation
        assert result is not None
        summary = describe_folds(result)[0]
        return cls(**dict(result), study=study.id, summary=summary, method=folds_method(result))

    def to_json(self) -> dict[str, JsonValue]:
        """What the command prints with `--json`."""
        return self.model_dump()

    def table(self) -> Table:
        return folds_table(self)

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import folds_figure

        return folds_figure(self)

    def _sentences(self) -> list[str]:
        return describe_folds(self)

    def _repr_html_(self) -> str:
        return notebook.block(
            notebook.headline(self.summary),
            notebook.picture(self._draw(), self.summary),
            notebook.paragraphs([*self._sentences()[1:], f"Saved as the study {self.study}."]),
            notebook.folded("Method", self.method),
        )

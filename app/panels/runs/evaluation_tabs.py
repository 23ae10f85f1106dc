"""The tabs of the Evaluation panel. An evaluation gets those that its task has something for."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from PySide6.QtWidgets import QTabWidget

from app.panels.runs.class_curves import ClassCurvesView
from app.panels.runs.mistakes_view import MistakesView
from app.panels.runs.scatter_view import ScatterView
from app.panels.runs.table_fitting import show_fitted
from app.panels.runs.worst_view import WorstView
from app.state.workbench import Workbench
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.protocol.inference import ClassEvaluation, Evaluation
from workbench_core.studies.evaluation import wording

_ThemedView = MistakesView | WorstView | ClassCurvesView | ScatterView
_ViewT = TypeVar("_ViewT", bound=_ThemedView)


class EvaluationTabs(QTabWidget):
    """Each view is built when an evaluation first needs it."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self.setDocumentMode(True)
        self._workbench = workbench
        self._theme = LIGHT
        self._themed: list[_ThemedView] = []

    @cached_property
    def mistakes(self) -> MistakesView:
        return self._follow_theme(MistakesView(self._workbench))

    @cached_property
    def worst(self) -> WorstView:
        return self._follow_theme(WorstView())

    @cached_property
    def curves(self) -> ClassCurvesView:
        return self._follow_theme(ClassCurvesView())

    @cached_property
    def scatter(self) -> ScatterView:
        return self._follow_theme(ScatterView())

    @cached_property
    def classes(self) -> TableView:
        return TableView("Scores of each class")

    @cached_property
    def metrics(self) -> TableView:
        return TableView("Scores")

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        for view in self._themed:
            view.set_theme(theme)

    def show_evaluation(self, evaluation: Evaluation, run: Path) -> None:
        """The tab that was in front stays there if this evaluation has it too."""
        in_front = self.currentWidget()
        self.clear()
        if isinstance(evaluation, ClassEvaluation):
            self.addTab(self.mistakes, "Mistakes")
            self.mistakes.show_evaluation(evaluation, run)
        else:
            self.addTab(self.worst, "Worst samples")
            self.worst.show_evaluation(evaluation, run)
        if breakdown := wording.breakdown_of(evaluation):
            self.addTab(self.classes, f"By {breakdown.noun.lower()}")
            numbers = wording.breakdown_numbers(breakdown)
            _fill(self.classes, wording.readable_breakdown(breakdown), numbers)
        if evaluation.curves is not None:
            self.addTab(self.curves, "Curves")
            self.curves.show_curves(evaluation.curves, wording.explain_curves(evaluation))
        if not isinstance(evaluation, ClassEvaluation):
            if evaluation.scatter is not None:
                self.addTab(self.scatter, "Predicted against true")
                self.scatter.show_scatter(evaluation.scatter)
            self.addTab(self.metrics, "All scores")
            numbers = wording.metric_numbers(evaluation)
            _fill(self.metrics, wording.readable_metrics(evaluation), numbers)
        self.setCurrentIndex(max(self.indexOf(in_front), 0))

    def _follow_theme(self, view: _ViewT) -> _ViewT:
        view.set_theme(self._theme)
        self._themed.append(view)
        return view


def _fill(
    view: TableView, readable: list[Sequence[object]], numbers: list[Sequence[object]]
) -> None:
    """Shows each score with its interval. A saved copy has them as numbers, in columns."""
    header, *rows = readable
    show_fitted(view, [str(title) for title in header], rows)
    view.cells = numbers

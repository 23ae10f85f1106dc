"""A sweep's result, with its table, its charts and the importance of each setting."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSplitter, QVBoxLayout, QWidget

from app.panels.studies.sweep_charts import ParallelChart, ScoreChart
from app.state.sweeps import ShownSweep
from app.state.workbench import Workbench
from app.widgets.bar_chart import Bar, BarChart
from app.widgets.basic import Line, Note
from app.widgets.progress import ProgressRow
from app.widgets.saving import ask_to_save_figure, drawn_by
from app.widgets.table_view import TableView
from app.widgets.theme import Theme
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.studies.sweeps import wording
from workbench_core.studies.sweeps.explanation import Explanation

_HINT = "A sweep is explained here. Start one in the Queue, or choose one among the saved studies."
_ABOUT_IMPORTANCE = (
    "How much of the scores' variance each key explains, alone or with others. It is within "
    "chance if other seeds or samples could give as much."
)


class SweepPanel(QWidget):
    """Shows `Workbench.sweeps`. Selecting a row, a dot or a line selects that setting's runs."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._sweeps = workbench.sweeps
        self._drawn: ShownSweep | None = None
        self.title = Line("heading")
        self.result = Note(_HINT)
        self.caveats = Note()
        self.problem = Note(tone="error")
        self.progress = ProgressRow(self._sweeps.cancel)
        self.confirm = QPushButton("Confirm the winner")
        self.apply = QPushButton("Use its settings")
        self.apply.setToolTip("Give the current experiment the winner's settings")
        self.compare = QPushButton("Compare runs")
        self.compare.setToolTip("Overlay the curves of the selected settings' runs")
        self.save = QPushButton("Save figure…")
        self.table = TableView("Settings, averaged over seeds")
        self.scores = ScoreChart()
        self.parallel = ParallelChart()
        self.importances = BarChart("Importance of each setting")
        self._about_importance = Note()
        self._importance_box = _column(self.importances, self._about_importance)
        self._body = _split(
            Qt.Orientation.Vertical,
            (_split(Qt.Orientation.Horizontal, (self.scores, 65), (self._importance_box, 35)), 1),
            (_split(Qt.Orientation.Horizontal, (self.table, 58), (self.parallel, 42)), 1),
        )
        self._arrange()

        self.confirm.clicked.connect(self._confirm)
        self.apply.clicked.connect(self._apply)
        self.compare.clicked.connect(self._compare)
        self.save.clicked.connect(self._ask_where_to_save)
        self.table.itemSelectionChanged.connect(self._select_runs)
        self.table.cellActivated.connect(self._compare)
        self.scores.picked.connect(self.table.selectRow)
        self.parallel.picked.connect(self.table.selectRow)
        self._sweeps.changed.connect(self._show)
        self._sweeps.progressed.connect(self.progress.report)
        workbench.navigation.sweep_requested.connect(self._open)
        self._show()

    def _arrange(self) -> None:
        head = QHBoxLayout()
        head.addWidget(self.title, 1)
        for button in (self.confirm, self.apply, self.compare, self.save):
            head.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 4)
        column.addLayout(head)
        for widget in (self.result, self.caveats, self.problem, self.progress):
            column.addWidget(widget)
        column.addWidget(self._body, 1)
        column.addStretch()

    def set_theme(self, theme: Theme) -> None:
        self.scores.set_theme(theme)
        self.parallel.set_theme(theme)
        self.importances.theme = theme
        self.importances.update()

    def _open(self, study_id: str) -> None:
        self._sweeps.show(study_id)
        self._workbench.navigation.show_panel("Sweep")

    def _show(self) -> None:
        shown = self._sweeps.shown
        is_confirming = shown is not None and shown.study.id in self._sweeps.confirming
        if not is_confirming:
            self.progress.end()
        elif self.progress.isHidden():
            self.progress.begin()
        self.problem.say(self._sweeps.problem)
        for widget in (self._body, self.compare, self.save):
            widget.setVisible(shown is not None)
        self.apply.setVisible(bool(shown and shown.explanation.winner))
        self.confirm.setVisible(
            bool(shown and shown.explanation.awaits_confirmation and not is_confirming)
        )
        if shown is None:
            self.title.clear()
            self.result.say(_HINT, "muted")
            self.caveats.say("")
        elif shown is not self._drawn:
            self._draw(shown)
        self._drawn = shown

    def _draw(self, shown: ShownSweep) -> None:
        sweep = shown.explanation
        self.title.setText(shown.study.title)
        self.result.say(wording.describe_result(sweep), "answer")
        sentences = [wording.describe_marks(sweep), *wording.describe_caveats(sweep)]
        self.caveats.say(" ".join(sentences).strip())
        self.scores.show_charts(shown.charts)
        self.parallel.show_charts(shown.charts)
        self.parallel.setVisible(bool(sweep.plan.varied_keys))
        self._importance_box.setVisible(sweep.winner is not None)
        bars = [Bar(name, (share,), text) for name, share, text in wording.importance_rows(sweep)]
        self.importances.show_bars(bars, (wording.IMPORTANCE_TITLE,))
        self._about_importance.say(_ABOUT_IMPORTANCE if bars else wording.TOO_FEW_FOR_IMPORTANCE)
        self._fill_table(sweep)

    def _fill_table(self, sweep: Explanation) -> None:
        """The rows change places as runs end, and the same settings stay selected."""
        selected = set(self._selected_runs())
        header, *rows = wording.settings_table(sweep, as_text=True)
        self.table.blockSignals(True)
        self.table.clearSelection()
        self.table.show_rows([str(title) for title in header], rows)
        selection = self.table.selectionModel()
        flags = selection.SelectionFlag.Select | selection.SelectionFlag.Rows
        for row, setting in enumerate(sweep.settings):
            if selected.intersection(setting.runs):
                selection.select(self.table.model().index(row, 0), flags)
        self.table.blockSignals(False)
        self._mark_selection()

    def _selected_rows(self) -> set[int]:
        return {index.row() for index in self.table.selectionModel().selectedRows()}

    def _selected_runs(self) -> list[Path]:
        if self._drawn is None:
            return []
        settings = self._drawn.explanation.settings
        return [run for row in sorted(self._selected_rows()) for run in settings[row].runs]

    def _mark_selection(self) -> None:
        for chart in (self.scores, self.parallel):
            chart.select(self._selected_rows())

    def _select_runs(self) -> None:
        self._mark_selection()
        self._workbench.library.selection_requested.emit(self._selected_runs())

    def _compare(self) -> None:
        """With no setting selected, all of the sweep's runs are compared."""
        if not self._selected_rows():
            self.table.selectAll()
        self._select_runs()
        self._workbench.navigation.show_panel("Overlay")

    def _confirm(self) -> None:
        assert self._drawn is not None
        study = self._drawn.study
        workbench = self._workbench
        if workbench.check_can_train() and workbench.checks.is_trusted(study.question.experiment):
            self._sweeps.confirm(study.id)

    def _apply(self) -> None:
        assert self._drawn is not None and self._drawn.explanation.winner is not None
        values = self._drawn.explanation.winner.values
        try:
            self._workbench.document.edit(values, "use of the sweep's winner")
        except InputError as error:
            self.problem.say(str(error))
        else:
            self._workbench.notices.confirm(f"The experiment now has {describe_values(values)}.")

    def _ask_where_to_save(self) -> None:
        assert self._drawn is not None
        sweep = self._drawn.explanation
        ask_to_save_figure(self, "Sweep", drawn_by(lambda figures: figures.sweep_figure(sweep)))


def _column(*widgets: QWidget) -> QWidget:
    box = QWidget()
    column = QVBoxLayout(box)
    column.setContentsMargins(6, 0, 0, 0)
    for widget in widgets:
        column.addWidget(widget)
    column.addStretch()
    return box


def _split(way: Qt.Orientation, *parts: tuple[QWidget, int]) -> QSplitter:
    """Each part is a widget with its share of the room."""
    splitter = QSplitter(way, childrenCollapsible=False)
    for widget, _ in parts:
        splitter.addWidget(widget)
    total = sum(share for _, share in parts)
    splitter.setSizes([10_000 * share // total for _, share in parts])
    return splitter

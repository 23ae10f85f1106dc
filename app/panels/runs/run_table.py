"""All the runs as a table: search, sort, label, trash, and select some to compare."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from app.panels.runs.run_table_model import COLUMNS, RunTableModel, saved_cell, sort_key
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.basic import Note
from app.widgets.saving import TABLES, offer_saving
from app.widgets.table_view import style_table
from workbench_core.client.library import RunSummary
from workbench_core.client.run_settings import differing_keys, most_telling
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.store.tables import save_table

_COLUMN_WIDTHS = {
    "status": 70,
    "tags": 90,
    "note": 110,
    "modified": 124,
    "steps": 60,
    "seconds": 76,
    "model": 100,
    "tricks": 300,
}
"""The other columns fit their contents, until the user drags them."""
_NARROWEST_NAMES = 140
_WIDEST_FITTED_COLUMN = 280
_WIDEST_SETTING = 120
_MOST_ROWS_MEASURED = 50
_SORT_INDICATOR_WIDTH = 26
_DROP_QUESTION = (
    "The selected runs keep their final weights and all their measurements. A branch from one "
    "will have to train again from the first step. Drop their checkpoints?"
)
_MORE_SETTINGS = "More settings differ. Search for fewer runs, or select some, to see them."


class RunTable(QWidget):
    """Shows the library's runs, and sets its selection."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._library = workbench.library
        self._model = RunTableModel(self)
        self._all_runs: list[RunSummary] = []
        self._filling = False
        self._sorted_by = "modified"
        self._widths = dict(_COLUMN_WIDTHS)
        self._published: list[tuple[Path, float, int]] = []
        self.search = QLineEdit(
            placeholderText="Search names, tags, notes and tricks", clearButtonEnabled=True
        )
        self.search.setAccessibleName("Search the runs")
        self.search.textChanged.connect(self._fill)
        self.view = self._make_view()
        self.message = Note("Every run is listed here. Select some to compare them.")
        self.more_settings = Note()
        self.study = Note(tone="question")
        self.all_runs = QPushButton("Back to all runs")
        self.all_runs.hide()
        self.all_runs.clicked.connect(workbench.library.show_all_runs)
        self.menu = self._make_menu()
        self.view.addActions(self.menu.actions())
        offer_saving(self.view, TABLES, self.save)
        button = QPushButton("Selected")
        button.setMenu(self.menu)
        head = QHBoxLayout()
        head.addWidget(self.search, 1)
        head.addWidget(self.all_runs)
        head.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 0)
        column.addLayout(head)
        column.addWidget(self.study)
        column.addWidget(self.message)
        column.addWidget(self.view, 1)
        column.addWidget(self.more_settings)
        self._model.edited.connect(self._relabel)
        workbench.library.folder_listed.connect(self._show_runs)
        workbench.library.selection_requested.connect(self._select_requested)
        self._fill()

    def _make_view(self) -> QTableView:
        view = QTableView()
        view.setModel(self._model)
        style_table(view, "All runs")
        view.setEditTriggers(QAbstractItemView.EditTrigger.EditKeyPressed)
        header = view.horizontalHeader()
        header.setSortIndicatorShown(True)
        header.setSortIndicator(0, Qt.SortOrder.DescendingOrder)
        header.sortIndicatorChanged.connect(self._sort_by)
        header.sectionResized.connect(self._remember_width)
        view.doubleClicked.connect(self._show_in_monitor)
        view.selectionModel().selectionChanged.connect(self._publish_selection)
        return view

    def _make_menu(self) -> QMenu:
        menu = QMenu("R&uns", self)
        add = partial(add_action, menu)
        add("Show in the monitor", self._show_in_monitor)
        add("Reopen as an experiment", self._reopen_as_experiment)
        add("Rename", partial(self._begin_editing, "name"))
        add("Edit the tags", partial(self._begin_editing, "tags"))
        add("Edit the note", partial(self._begin_editing, "note"))
        add("Drop the checkpoints…", self._drop_checkpoints)
        add("Move to the trash", self._move_to_trash)
        save_as_lesson = self._workbench.navigation.save_as_lesson_requested.emit
        add("Save the comparison as a lesson…", save_as_lesson)
        return menu

    @property
    def runs(self) -> list[RunSummary]:
        """The runs that match the search, in the order of the rows."""
        return self._model.runs

    @property
    def selected_runs(self) -> list[RunSummary]:
        rows = [index.row() for index in self.view.selectionModel().selectedRows()]
        return [self.runs[row] for row in sorted(rows)]

    def save(self, path: Path) -> None:
        """Save the rows as they are shown, except that scores and settings are plain numbers.

        A last column names the metric of each score.
        """
        fields = self._model.fields
        table: list[list[object]] = [[*(COLUMNS.get(field, field) for field in fields), "Metric"]]
        for run in self.runs:
            table.append([*(saved_cell(run, field) for field in fields), run.metric])
        save_table(path, table, replace=True)

    def showEvent(self, event: QShowEvent) -> None:
        self._library.selection_is_visible = True

    def hideEvent(self, event: QHideEvent) -> None:
        self._library.selection_is_visible = False

    def _show_runs(self, runs: list[RunSummary]) -> None:
        title = self._library.study_title
        self.study.say(f"Only the runs of the study '{title}'." if title else "")
        self.all_runs.setVisible(bool(title))
        if runs != self._all_runs and self.view.state() != QAbstractItemView.State.EditingState:
            self._all_runs = runs
            self._fill()

    def _sort_by(self, column: int) -> None:
        if not self._filling:
            self._sorted_by = self._model.fields[column]
            self._fill()

    def _remember_width(self, column: int, old_width: int, width: int) -> None:
        if not self._filling:
            self._widths[self._model.fields[column]] = width

    def _fill(self) -> None:
        """Filter and sort the rows again, and keep the same runs selected."""
        selected_paths = {run.path for run in self.selected_runs}
        order = self.view.horizontalHeader().sortIndicatorOrder()
        search = self.search.text()
        runs = [run for run in self._all_runs if run.matches(search)]
        runs.sort(
            key=partial(sort_key, self._sorted_by), reverse=order == Qt.SortOrder.DescendingOrder
        )
        self._filling = True
        self._model.set_runs(runs, self._choose_setting_columns(runs))
        self._arrange_columns(order)
        self._filling = False
        self._select(selected_paths)

    def _choose_setting_columns(self, runs: list[RunSummary]) -> list[str]:
        """The setting that the rows are sorted by keeps its column, even if it stops differing."""
        settings = [run.settings for run in runs]
        differing = differing_keys(settings)
        keys = most_telling(differing, settings)
        if self._sorted_by not in (*COLUMNS, *keys):
            keys.append(self._sorted_by)
        has_more = bool(set(differing) - set(keys))
        self.more_settings.say(_MORE_SETTINGS if has_more else "")
        return keys

    def _arrange_columns(self, order: Qt.SortOrder) -> None:
        """Widths and the sort indicator belong to a field, whose column may have moved."""
        header = self.view.horizontalHeader()
        for column, field in enumerate(self._model.fields):
            header.resizeSection(column, self._widths.get(field) or self._fitting_width(column))
        header.setSortIndicator(self._model.fields.index(self._sorted_by), order)

    def _fitting_width(self, column: int) -> int:
        model, measure = self._model, self.view.fontMetrics().horizontalAdvance
        title = model.headerData(column, Qt.Orientation.Horizontal) or ""
        widths = [measure(title) + _SORT_INDICATOR_WIDTH]
        if model.fields[column] == "name":
            widths.append(_NARROWEST_NAMES)
        rows = range(min(model.rowCount(), _MOST_ROWS_MEASURED))
        texts = [model.data(model.index(row, column)) or "" for row in rows]
        widest = max(map(measure, texts), default=0) + 16
        if model.fields[column] in COLUMNS:
            widths.append(widest)
        else:
            widths.append(min(max(widest, measure("0.0001234") + 8), _WIDEST_SETTING))
        return max(widths[0], min(max(widths), _WIDEST_FITTED_COLUMN))

    def _select(self, paths: set[Path]) -> None:
        selection = QItemSelection()
        last_column = self._model.columnCount() - 1
        for row, run in enumerate(self.runs):
            if run.path in paths:
                selection.select(self._model.index(row, 0), self._model.index(row, last_column))
        replace = QItemSelectionModel.SelectionFlag.ClearAndSelect
        self.view.selectionModel().select(selection, replace)
        self._publish_selection()

    def _select_requested(self, paths: list[Path]) -> None:
        """Another panel has selected these runs, so no search may hide them."""
        if not set(paths) <= {run.path for run in self.runs}:
            self.search.clear()
        self._select(set(paths))
        if rows := self.view.selectionModel().selectedRows():
            self.view.scrollTo(rows[0])

    def _publish_selection(self) -> None:
        """Tell the library, but only if other runs are selected or the selected have grown."""
        if self._filling:
            return
        selected = [(run.path, run.modified, run.steps) for run in self.selected_runs]
        if selected != self._published:
            self._published = selected
            self._library.select([path for path, _, _ in selected])

    def _show_in_monitor(self) -> None:
        if selected := self.selected_runs:
            self._workbench.commands.show_in_monitor(selected[0].path)

    def _reopen_as_experiment(self) -> None:
        if selected := self.selected_runs:
            self._workbench.commands.edit_experiment_of(selected[0].path)

    def _drop_checkpoints(self) -> None:
        paths = [run.path for run in self.selected_runs]
        if not paths:
            return
        answer = QMessageBox.question(self, "Drop the checkpoints", _DROP_QUESTION)
        if answer == QMessageBox.StandardButton.Yes:
            self._library.trim(paths, self._on_trimmed)

    def _on_trimmed(self, saved: int | TrickbenchError) -> None:
        if isinstance(saved, TrickbenchError):
            self.message.say(str(saved), "error")
        else:
            self.message.say(f"Dropping the checkpoints freed {describe_bytes(saved)}.", "muted")
        self._library.refresh()

    def _move_to_trash(self) -> None:
        for run in self.selected_runs:
            try:
                self._library.move_to_trash(run.path)
            except InputError as error:
                self.message.say(str(error), "error")
        self._library.refresh()

    def _begin_editing(self, field: str) -> None:
        if cells := self.view.selectionModel().selectedRows(self._model.fields.index(field)):
            self.view.scrollTo(cells[0])
            self.view.edit(cells[0])

    def _relabel(self, path: Path, field: str, text: str) -> None:
        self._library.relabel(path, field, text, self._on_relabelled)

    def _on_relabelled(self, result: object) -> None:
        self.message.say(str(result) if isinstance(result, TrickbenchError) else "", "error")
        self._library.refresh()

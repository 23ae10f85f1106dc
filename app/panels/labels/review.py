"""What the two panels of decisions share: a search, its list, one row in detail, and buttons."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.labels.sample_table import Column, SampleTable
from app.state.sample_views import SampleViews
from app.state.workbench import Workbench
from app.widgets.basic import Note, plain_tooltip
from app.widgets.picture import Picture
from app.widgets.picture_grid import PictureGrid
from app.widgets.progress import ProgressRow
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT, Theme
from app.widgets.viewer.opening import open_pictures
from workbench_core.spec.protocol.labels import ListedSample
from workbench_core.spec.protocol.origins import Origin

_NO_LIST = "Your decisions will go into a list that the experiment names. Your files never change."


class Review(QWidget):
    """A subclass starts the search, supplies the columns, and adds a button for each decision."""

    def __init__(self, workbench: Workbench, verb: str, hint: str, columns: list[Column]) -> None:
        super().__init__()
        self._workbench = workbench
        self._corrections = workbench.corrections
        self._hint = hint
        self._theme = LIGHT
        self._by_letter: dict[str, QPushButton] = {}
        self.views = SampleViews(workbench.audit_service, self)
        self.search = QPushButton(verb)
        self.summary = Note(hint)
        self.notes = Note()
        self.progress = ProgressRow(workbench.audit_service.cancel)
        self.table = SampleTable(verb, columns, self.views)
        self.pictures = PictureGrid("The selected samples")
        self.cells = TableView("The selected samples' values")
        self.buttons = QHBoxLayout()
        self.footer = Note()
        self.results = QWidget()
        self._lay_out()
        self.search.clicked.connect(self.start_search)
        self.table.selection_changed.connect(self._show_selection)
        self.table.letter_pressed.connect(self._press)
        self.table.activated.connect(self._enlarge)
        self.views.arrived.connect(self._show_details)
        self.views.failed.connect(lambda text: self.notes.say(text, "error"))
        self._corrections.changed.connect(self._on_corrections)

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.addWidget(self.summary, 1)
        head.addWidget(self.search, 0, Qt.AlignmentFlag.AlignTop)
        middle = QHBoxLayout()
        middle.addWidget(self.table, 2)
        middle.addWidget(self.pictures, 1)
        middle.addWidget(self.cells, 1)
        self.cells.hide()
        results = QVBoxLayout(self.results)
        results.setContentsMargins(0, 0, 0, 0)
        results.addLayout(self.buttons)  # On top, where no notice floats over them.
        results.addLayout(middle, 1)
        results.addWidget(self.footer)
        self.results.hide()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(head)
        column.addWidget(self.notes)
        column.addWidget(self.progress)
        column.addWidget(self.results, 999)
        column.addStretch(1)

    # For a subclass to write.

    def start_search(self) -> None:
        raise NotImplementedError

    def origin_of(self, sample: ListedSample) -> Origin:
        raise NotImplementedError

    def caption_of(self, sample: ListedSample) -> tuple[tuple[str, str], ...]:
        raise NotImplementedError

    def why_not_decide(self) -> str:
        """Why no decision can be made, or ""."""
        return self._corrections.problem

    # For a subclass to call.

    def add_decision(
        self, title: str, letter: str, tip: str, decide: Callable[[list[int]], None]
    ) -> QPushButton:
        """`decide` takes the selected rows. The selection then moves on to the next row."""

        def decide_and_advance() -> None:
            rows = self.table.selected_rows()
            if rows:
                decide(rows)
                self.table.selectRow(min(rows[-1] + 1, self.table.count - 1))
                self.table.setFocus()

        button = self._by_letter[letter] = QPushButton(title)
        button.setToolTip(plain_tooltip(f"{tip}\nIn the list, press {letter}."))
        button.clicked.connect(decide_and_advance)
        self.buttons.addWidget(button)
        return button

    def add_clear_button(self) -> None:
        def forget(rows: list[int]) -> None:
            self._corrections.forget([each for row in rows for each in self.table.samples_in(row)])

        self.buttons.addStretch(1)
        tip = "Takes the selected samples out of the list of corrections."
        self.clear = self.add_decision("Clear the decision", "C", tip, forget)

    def begin(self) -> None:
        self.forget_results()
        self.search.setEnabled(False)
        self.progress.begin()

    def end(self) -> None:
        self.progress.end()
        self.search.setEnabled(True)

    def forget_results(self) -> None:
        self.table.set_count(0)
        self.views.use(None)
        self.results.hide()
        self.notes.say("")
        self.summary.say(self._hint, "muted")

    def show_results(self, count: int, summary: str, notes: Sequence[str] = ()) -> None:
        self.summary.say(summary, "plain")
        self.notes.say(" ".join(notes), "muted")
        self.results.setVisible(count > 0)
        self.table.set_count(count)
        self.table.setFocus()
        self._corrections.reload()

    def decision_on(self, sample: ListedSample) -> str:
        row = self._corrections.row_for(sample)
        if row is None:
            return ""
        return {"keep": "Kept", "exclude": "Excluded", "relabel": f"Now {row.label}"}[row.action]

    def update_buttons(self) -> None:
        reason = self.why_not_decide()
        for button in self._by_letter.values():
            button.setEnabled(not reason and self.table.selectionModel().hasSelection())
        self.footer.say(reason or self._describe_list(), "error" if reason else "muted")

    # Following the list and the selection.

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._show_details()

    def showEvent(self, event: QShowEvent) -> None:
        self._corrections.reload()

    def _describe_list(self) -> str:
        corrections = self._corrections
        if corrections.file is None:
            return _NO_LIST
        self.footer.setToolTip(plain_tooltip(str(corrections.file)))
        return (
            f"{corrections.file.name}: {corrections.count('exclude'):,} excluded, "
            f"{corrections.count('relabel'):,} relabelled, {corrections.count('keep'):,} kept. "
            "The next run uses it. Undo takes a decision back."
        )

    def _on_corrections(self) -> None:
        self.table.viewport().update()
        self.update_buttons()

    def _press(self, letter: str) -> None:
        if letter in self._by_letter:
            self._by_letter[letter].click()

    def _show_selection(self) -> None:
        self.update_buttons()
        self._show_details()

    def _show_details(self) -> None:
        row = self.table.currentIndex().row()
        samples = self.table.samples_in(row) if 0 <= row < self.table.count else []
        shown = [(each, view) for each in samples if (view := self.views.get(each.index))]
        pictures = [
            Picture(
                view.image.to_array(),
                self.caption_of(sample),
                name=sample.path,
                origin=self.origin_of(sample),
            )
            for sample, view in shown
            if view.image is not None
        ]
        self.pictures.show_pictures(pictures)
        has_cells = any(view.cells for _, view in shown)
        if shown:
            self.pictures.setVisible(not has_cells)
            self.cells.setVisible(has_cells)
        by_name = zip(*(view.cells for _, view in shown), strict=False)
        rows = [[cells[0].name, *(cell.text for cell in cells)] for cells in by_name]
        self.cells.show_rows(["Name", *(sample.sample for sample, _ in shown)], rows)

    def _enlarge(self) -> None:
        if self.pictures.pictures:
            open_pictures(self, self.pictures.pictures, 0)

"""One sample, large, with its file's name and all that is known of it."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QDialog, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from app.panels.data.sample_drawing import SamplePainter, describe_target, legend_of
from app.panels.data.wording import SPLIT_TITLES, describe_shape
from app.state.sample_pages import SamplePages
from app.widgets.basic import Note
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT
from workbench_core.spec.protocol.samples import SamplePage


class _Canvas(QWidget):
    """Draws the only sample of a page as large as it fits."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The sample")
        self.setMinimumSize(240, 160)
        self.page: SamplePage | None = None
        self.theme = LIGHT
        self.with_targets = True

    def show_targets(self, with_targets: bool) -> None:
        self.with_targets = with_targets
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.page is not None:
            samples = SamplePainter(self.page, self.theme, self.with_targets, names=True)
            with QPainter(self) as painter:
                samples.paint(painter, self.page.samples[0], QRectF(self.rect()))


class SampleDialog(QDialog):
    """Opens when a sample is enlarged, and closes when the data or the filter changes."""

    def __init__(self, pages: SamplePages, parent: QWidget) -> None:
        super().__init__(parent)
        self._pages = pages
        self._position = 0
        self.name = Note(tone="question")
        self.facts = Note(tone="plain")
        self.problem = Note(tone="error")
        self.canvas = _Canvas()
        self.cells = TableView("The sample's values")
        self.cells.setWordWrap(True)
        self.cells.setTabKeyNavigation(False)
        self.legend = Note(tone="plain")
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.overlay = QCheckBox("&Masks and boxes")
        self.overlay.setChecked(True)
        self.overlay.toggled.connect(self.canvas.show_targets)
        self.previous = self._step_button("Previous", "Left", -1)
        self.next = self._step_button("Next", "Right", 1)
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)
        middle = QHBoxLayout()
        middle.addWidget(self.canvas, 2)
        middle.addWidget(self.cells, 1)
        buttons = QHBoxLayout()
        for widget in (self.previous, self.next, self.overlay):
            buttons.addWidget(widget)
        buttons.addStretch()
        buttons.addWidget(close)
        column = QVBoxLayout(self)
        for note in (self.name, self.facts, self.problem):
            column.addWidget(note)
        column.addLayout(middle, 1)
        column.addWidget(self.legend)
        column.addLayout(buttons)
        self.resize(self.screen().availableSize() * 0.75)
        pages.enlarged.connect(self._show)
        pages.changed.connect(self._close_if_stale)

    def _step_button(self, text: str, key: str, step: int) -> QPushButton:
        button = QPushButton(text, autoDefault=False)
        button.setShortcut(key)
        button.setToolTip(f"{text} sample ({key})")
        button.clicked.connect(lambda: self._pages.enlarge(self._position + step))
        return button

    def _show(self, page: SamplePage) -> None:
        (sample,) = page.samples
        self._position = page.start
        self.setWindowTitle(f"Sample {page.start + 1:,} of {page.total:,}")
        self.name.say(sample.name)
        shape = describe_shape(page.input_shape)
        facts = [f"In the {SPLIT_TITLES[sample.split]} split. The model sees it as {shape}."]
        if target := describe_target(sample, page.classes):
            facts.append(f"Target: {target}")
        if sample.signal and len(sample.signal) < page.input_shape[0]:
            facts.append(f"Only its first {len(sample.signal)} channels are drawn.")
        if sample.more_cells:
            facts.append(f"Its last {sample.more_cells:,} values are not listed.")
        self.facts.say("\n".join(facts))
        self.problem.say(sample.problem and f"It is left out: {sample.problem}.")
        self.canvas.page = page
        self.canvas.setVisible(bool(sample.image or sample.signal or not sample.cells))
        self.canvas.update()
        self.cells.show_rows(["Name", "Value"], [(cell.name, cell.text) for cell in sample.cells])
        self.cells.setVisible(bool(sample.cells))
        self.legend.say(legend_of([sample], page.classes))
        self.overlay.setVisible(bool(self.legend.text()))
        self.previous.setEnabled(page.start > 0)
        self.next.setEnabled(page.start + 1 < page.total)
        self.show()
        self.cells.resizeRowsToContents()

    def done(self, result: int) -> None:
        self._pages.stop_enlarging()  # Or a reply that is on its way would open it again.
        super().done(result)

    def _close_if_stale(self) -> None:
        if self._pages.page is None:
            self.hide()

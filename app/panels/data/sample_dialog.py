"""One sample, large, with its file's name and all that is known of it."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from app.panels.data.sample_drawing import SamplePainter, describe_target, marks_of
from app.panels.data.wording import SPLIT_TITLES, describe_shape
from app.state.sample_pages import SamplePages
from app.widgets.table_view import TableView
from app.widgets.theme import LIGHT
from app.widgets.viewer.canvas import Version
from app.widgets.viewer.dialog import Viewer
from workbench_core.spec.protocol.samples import SamplePage


class _Drawing(QWidget):
    """Draws the only sample of a page, if that is a signal or cannot be read."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The sample")
        self.setMinimumSize(240, 160)
        self.page: SamplePage | None = None
        self.theme = LIGHT

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.page is not None:
            samples = SamplePainter(self.page, self.theme, with_targets=False, names=True)
            with QPainter(self) as painter:
                samples.paint(painter, self.page.samples[0], QRectF(self.rect()))


class SampleDialog(Viewer):
    """Opens when a sample is enlarged, and closes when the data or the filter changes."""

    def __init__(self, pages: SamplePages, parent: QWidget) -> None:
        super().__init__(parent)
        self._pages = pages
        self.drawing = _Drawing()
        self.cells = TableView("The sample's values")
        self.cells.setWordWrap(True)
        self.cells.setTabKeyNavigation(False)
        self.middle.insertWidget(1, self.drawing, 2)
        self.middle.insertWidget(2, self.cells, 1)
        pages.enlarged.connect(self._show)
        pages.changed.connect(self._close_if_stale)

    def go_to(self, position: int) -> None:
        self._pages.enlarge(position)

    def _show(self, page: SamplePage) -> None:
        (sample,) = page.samples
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
        self.drawing.page = page
        self.drawing.setVisible(not sample.image and bool(sample.signal or not sample.cells))
        self.drawing.update()
        self.cells.show_rows(["Name", "Value"], [(cell.name, cell.text) for cell in sample.cells])
        self.cells.setVisible(bool(sample.cells))
        self.show_picture(page.start, page.total, _versions_of(page))
        self.show()
        self.cells.resizeRowsToContents()

    def done(self, result: int) -> None:
        self._pages.stop_enlarging()  # Or a reply that is on its way would open it again.
        super().done(result)

    def _close_if_stale(self) -> None:
        if self._pages.page is None:
            self.hide()


def _versions_of(page: SamplePage) -> list[Version]:
    (sample,) = page.samples
    if sample.image is None:
        return []
    marks = marks_of(sample, page.classes, page.input_shape)
    versions = [Version("Model's input", sample.image.to_array(), marks=marks)]
    original = sample.original
    if original is not None and original.image != sample.image:
        pixels = original.image.to_array()
        versions.insert(0, Version("Original", pixels, original.frame, marks, True, original.size))
    return versions

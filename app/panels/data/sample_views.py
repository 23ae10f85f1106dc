"""The two views of a page of samples: a grid of pictures, and rows of cells."""

from pathlib import PurePath

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QFrame, QHeaderView, QListWidget, QListWidgetItem

from app.panels.data.sample_drawing import SamplePainter, describe_target
from app.panels.data.wording import SPLIT_TITLES
from app.widgets.basic import plain_tooltip
from app.widgets.table_view import TableView
from app.widgets.theme import Theme
from workbench_core.spec.protocol.samples import SamplePage, ShownSample

_PLAIN_SIDE = 92
_DETAILED_SIDE = 156
"""The side of a picture that has a mask, boxes or a signal."""
_WIDEST_COLUMN = 420
_MOST_CELLS_BESIDE_TEXT = 3
_GAP = 10


class SampleGrid(QListWidget):
    """Pictures of samples, each above its target."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Pictures of the samples")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setWordWrap(True)
        self.setMovement(QListWidget.Movement.Static)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)

    def show_page(self, page: SamplePage, theme: Theme, with_targets: bool) -> None:
        self.clear()
        size = _picture_size(page)
        captions = [_caption(sample, page.classes) for sample in page.samples]
        metrics = self.fontMetrics()
        fits = all(metrics.horizontalAdvance(text) <= size.width() for text in captions)
        cell = size + QSize(8, metrics.height() * (1 if fits else 2) + 10)
        self.setIconSize(size)
        self.setGridSize(cell + QSize(2, 2))
        samples = SamplePainter(page, theme, with_targets, names=False)
        for sample, caption in zip(page.samples, captions, strict=True):
            item = QListWidgetItem(self._icon(samples, sample), caption, self)
            item.setSizeHint(cell)
            lines = (sample.name, describe_target(sample, page.classes), sample.problem)
            item.setToolTip(plain_tooltip("\n".join(filter(None, lines))))
            if sample.problem:
                item.setForeground(QColor(theme.error))

    def _icon(self, samples: SamplePainter, sample: ShownSample) -> QIcon:
        picture = QPixmap(self.iconSize() * self.devicePixelRatio())
        picture.setDevicePixelRatio(self.devicePixelRatio())
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            samples.paint(painter, sample, QRectF(0, 0, *self.iconSize().toTuple()))
        icon = QIcon(picture)
        icon.addPixmap(picture, QIcon.Mode.Selected)  # Qt would tint it, and so change its classes.
        return icon


class SampleRows(TableView):
    """A row for each sample, with its target and its cells."""

    def __init__(self) -> None:
        super().__init__("Rows of the samples")
        self.setTabKeyNavigation(False)
        self.setSelectionMode(TableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(TableView.ScrollMode.ScrollPerPixel)

    def show_page(self, page: SamplePage) -> None:
        widest = max(page.samples, key=lambda sample: len(sample.cells))
        names = [cell.name for cell in widest.cells]
        rows = []
        for position, sample in enumerate(page.samples, page.start + 1):
            target = f"Left out: {sample.problem}" if sample.problem else sample.caption
            cells = [cell.text for cell in sample.cells] + [""] * (len(names) - len(sample.cells))
            rows.append([f"{position:,}", SPLIT_TITLES[sample.split], target, *cells])
        if widest.more_cells:
            names.append(f"{widest.more_cells:,} more: open a row to see them")
            rows = [[*row, "…"] for row in rows]
        header = ["No.", "Split", "Target", *names]
        if len(names) == 1:  # A sentence reads better before its translation.
            for row in (header, *rows):
                row.append(row.pop(2))
        if not any(row[header.index("Target")] for row in rows):
            column = header.index("Target")
            for row in (header, *rows):
                del row[column]
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.show_rows(header, rows)
        self.resizeColumnsToContents()
        for column in range(self.columnCount()):
            self.setColumnWidth(column, min(self.columnWidth(column) + _GAP, _WIDEST_COLUMN))
        self._give_room_to_text(len(names))

    def _give_room_to_text(self, cell_count: int) -> None:
        """If just one column is too long for its width, it takes all the room that is left."""
        widths = [self.columnWidth(column) for column in range(self.columnCount() - 1)]
        has_text = cell_count <= _MOST_CELLS_BESIDE_TEXT and widths.count(_WIDEST_COLUMN) == 1
        has_text &= self.sizeHintForColumn(self.columnCount() - 1) < _WIDEST_COLUMN / 2
        self.setTextElideMode(
            Qt.TextElideMode.ElideRight if has_text else Qt.TextElideMode.ElideMiddle
        )
        header = self.horizontalHeader()
        header.setStretchLastSection(not has_text)
        if has_text:
            last = self.columnCount() - 1
            self.resizeColumnToContents(last)
            self.setColumnWidth(last, self.columnWidth(last) + _GAP)
            header.setSectionResizeMode(widths.index(_WIDEST_COLUMN), header.ResizeMode.Stretch)


def _picture_size(page: SamplePage) -> QSize:
    """Wide images and signals get wide cells, so that more rows fit."""
    if any(sample.signal for sample in page.samples):
        return QSize(_DETAILED_SIDE, _PLAIN_SIDE)
    detailed = any(sample.mask or sample.boxes for sample in page.samples)
    side = _DETAILED_SIDE if detailed else _PLAIN_SIDE
    image = next((sample.image for sample in page.samples if sample.image), None)
    if image is None or image.shape[0] >= image.shape[1]:
        return QSize(side, side)
    height = _DETAILED_SIDE * image.shape[0] // image.shape[1]
    return QSize(_DETAILED_SIDE, max(height, _PLAIN_SIDE // 2))


def _caption(sample: ShownSample, classes: list[str]) -> str:
    """The target in words, unless a mask already shows it. Then the file's name says more."""
    name = PurePath(sample.name).name
    if sample.problem:
        return f"Left out: {name}"
    if sample.mask is not None and not sample.boxes:
        return name
    return " ".join(describe_target(sample, classes).split()) or name

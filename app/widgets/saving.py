"""Saves any plot as SVG, PDF or PNG, and any table as CSV or LaTeX."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QRectF, QSizeF, Qt
from PySide6.QtGui import QAction, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtWidgets import QFileDialog, QGraphicsView, QMessageBox, QWidget

from workbench_core.errors import InputError
from workbench_core.store.outputs import creating

FIGURES = "SVG (*.svg);;PDF (*.pdf);;PNG (*.png)"
TABLES = "CSV (*.csv);;LaTeX (*.tex)"
SAVE_ACTION = "saves"
"""The name of the action by which a widget saves itself."""
_LARGEST_SIDE = 16_000


def offer_saving(
    widget: QWidget, kinds: str = FIGURES, save: Callable[[Path], None] | None = None
) -> None:
    """Add a Save action to the widget's context menu, where the File menu also finds it."""
    action = QAction(
        "Save as SVG, PDF or PNG…" if kinds == FIGURES else "Save as CSV or LaTeX…", widget
    )
    action.setObjectName(SAVE_ACTION)
    action.triggered.connect(
        lambda: choose_and_save(widget, kinds, save or (lambda path: save_widget(widget, path)))
    )
    widget.addAction(action)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)


def choose_and_save(parent: QWidget, kinds: str, save: Callable[[Path], None]) -> None:
    """Ask for a file name and call `save` with it. An `InputError` becomes a message box."""
    dialog = QFileDialog(parent, "Save", "", kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(_suffix_of(dialog.selectedNameFilter()))
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(_suffix_of(kind)))
    try:
        if dialog.exec():
            save(Path(dialog.selectedFiles()[0]))
    except InputError as error:
        box = QMessageBox(QMessageBox.Icon.Warning, "Not saved", str(error), parent=parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.open()
    dialog.deleteLater()


def _suffix_of(kind: str) -> str:
    return kind.rpartition(".")[2].rstrip(")")


def save_widget(widget: QWidget, path: Path) -> None:
    def draw(painter: QPainter) -> None:
        if isinstance(widget, QGraphicsView):
            # Rendered as a widget, a plot would be a bitmap, and so would its cached dots.
            options = (getattr(item, "opts", {}) for item in widget.items())
            cached = [each for each in options if each.get("useCache")]
            for each in cached:
                each["useCache"] = False
            widget.render(painter, QRectF(widget.rect()), widget.rect())
            for each in cached:
                each["useCache"] = True
        else:
            widget.render(painter, QPoint())

    save_drawing(path, QSizeF(widget.size()), widget.logicalDpiY(), draw)


def save_drawing(path: Path, size: QSizeF, dpi: int, draw: Callable[[QPainter], None]) -> None:
    """Save as SVG or PDF if the file has that suffix, and otherwise as PNG."""
    kind = path.suffix.lower()
    scale = 1.0
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    device: QPaintDevice
    if kind == ".svg":
        from PySide6.QtSvg import QSvgGenerator

        device = svg = QSvgGenerator()
        svg.setOutputDevice(buffer)
        svg.setResolution(dpi)
        svg.setSize(size.toSize())
        svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
    elif kind == ".pdf":
        device = pdf = QPdfWriter(buffer)
        pdf.setResolution(dpi)
        pdf.setPageSize(
            QPageSize(size / dpi, QPageSize.Unit.Inch, "", QPageSize.SizeMatchPolicy.ExactMatch)
        )
        pdf.setPageMargins(QMarginsF())
    else:
        scale = min(3, _LARGEST_SIDE / max(size.width(), size.height()))
        device = QImage((size * scale).toSize(), QImage.Format.Format_ARGB32)
        device.fill(Qt.GlobalColor.transparent)
    with QPainter(device) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(scale, scale)
        draw(painter)
    if isinstance(device, QImage):
        device.save(buffer, "PNG")  # type: ignore[call-overload]
    with creating(path, replace=True) as temporary:
        temporary.write_bytes(buffer.data().data())

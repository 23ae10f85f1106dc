"""The layers to choose from: search them, and drag one to the graph or press Enter."""

from collections.abc import Sequence

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from app.panels.editor.canvas import LAYER_MIME
from app.widgets.basic import Note, plain_tooltip
from workbench_core.spec.catalog.layers import FAMILIES, LAYERS

_OP = Qt.ItemDataRole.UserRole


class _Layers(QListWidget):
    def mimeData(self, items: Sequence[QListWidgetItem]) -> QMimeData:
        self._dragged = QMimeData()
        self._dragged.setData(LAYER_MIME, items[0].data(_OP).encode())
        return self._dragged


class Palette(QWidget):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.list = _Layers()
        self.search = QLineEdit(placeholderText="Search layers", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the layers")
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(lambda: self._choose(self.list.currentItem()))
        self.list.setAccessibleName("Layers")
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setDragEnabled(True)
        self.list.itemActivated.connect(self._choose)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 6, 6, 6)
        column.addWidget(self.search)
        column.addWidget(self.list, 1)
        column.addWidget(
            Note("Drag a layer onto an edge, or double-click to add it after the selected node.")
        )
        self.setMinimumWidth(170)
        self._fill()

    def _fill(self) -> None:
        text = self.search.text().strip().lower()
        found = [e for e in LAYERS if text in f"{e.name} {e.title} {e.does}".lower()]
        best = min(
            found,
            key=lambda e: (e.title.lower() != text, text not in e.title.lower()),
            default=None,
        )
        self.list.clear()
        for family, title in FAMILIES.items():
            if entries := [entry for entry in found if entry.family == family]:
                heading, bold = QListWidgetItem(title, self.list), self.font()
                bold.setBold(True)
                heading.setFont(bold)
                heading.setFlags(Qt.ItemFlag.NoItemFlags)
            for entry in entries:
                item = QListWidgetItem(f"  {entry.title}", self.list)
                item.setData(_OP, entry.name)
                item.setToolTip(plain_tooltip(entry.does))
                if text and entry is best:
                    self.list.setCurrentItem(item)

    def _choose(self, item: QListWidgetItem | None) -> None:
        if item is not None and item.data(_OP):
            self.chosen.emit(item.data(_OP))

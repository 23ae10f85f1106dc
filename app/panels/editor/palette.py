"""The Layers panel: search the layers, and drag one to the graph or press Enter to add it."""

from collections.abc import Sequence

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from app.panels.editor.canvas import LAYER_MIME
from app.widgets.basic import Note, plain_tooltip
from workbench_core.spec.catalog.layers import FAMILIES, LAYERS, LayerEntry

_OP = Qt.ItemDataRole.UserRole


class _LayerList(QListWidget):
    """A list whose items are dragged as the name of their layer."""

    def mimeData(self, items: Sequence[QListWidgetItem]) -> QMimeData:
        self._dragged = QMimeData()  # Kept, so that it outlives this call.
        self._dragged.setData(LAYER_MIME, items[0].data(_OP).encode())
        return self._dragged


class Palette(QWidget):
    """Lists the layers that match the search, under the heading of each family."""

    chosen = Signal(str)
    """The name of a layer that the user wants added."""

    def __init__(self) -> None:
        super().__init__()
        self.list = _LayerList()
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
        matches = [
            entry for entry in LAYERS if text in f"{entry.name} {entry.title} {entry.does}".lower()
        ]
        best = min(matches, key=lambda entry: _rank(entry, text), default=None)
        self.list.clear()
        for family, title in FAMILIES.items():
            entries = [entry for entry in matches if entry.family == family]
            if entries:
                self._add_heading(title)
            for entry in entries:
                item = QListWidgetItem(f"  {entry.title}", self.list)
                item.setData(_OP, entry.name)
                item.setToolTip(plain_tooltip(entry.does))
                if text and entry is best:
                    self.list.setCurrentItem(item)

    def _add_heading(self, title: str) -> None:
        bold = self.font()
        bold.setBold(True)
        heading = QListWidgetItem(title, self.list)
        heading.setFont(bold)
        heading.setFlags(Qt.ItemFlag.NoItemFlags)

    def _choose(self, item: QListWidgetItem | None) -> None:
        if item is not None and item.data(_OP):
            self.chosen.emit(item.data(_OP))


def _rank(entry: LayerEntry, text: str) -> int:
    """The lowest is best: the very title, then a part of the title, then any other match."""
    title = entry.title.lower()
    if title == text:
        return 0
    return 1 if text in title else 2

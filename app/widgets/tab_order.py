"""Makes Tab follow the layout. Qt's own order is the one in which the widgets were made."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLayout, QLayoutItem, QWidget


def order_tabs(layout: QLayout) -> None:
    for first, second in pairwise(_tab_stops(layout)):
        QWidget.setTabOrder(first, second)


def _tab_stops(layout: QLayout) -> Iterator[QWidget]:
    """The widgets that Tab stops at when they are visible, from the top down."""
    for item in _items(layout):
        widget = item.widget()
        if widget is not None and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            yield widget
        elif (inner := item.layout() if widget is None else widget.layout()) is not None:
            yield from _tab_stops(inner)


def _items(layout: QLayout) -> list[QLayoutItem]:
    indices = list(range(layout.count()))
    if isinstance(layout, QFormLayout):  # It numbers its items in the order of their insertion.
        indices.sort(key=lambda index: layout.getItemPosition(index)[0])  # type: ignore[index]
    return [item for item in map(layout.itemAt, indices) if item is not None]

"""Adds actions to menus, and gives them icons in the colours of a theme."""

from collections.abc import Callable

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from app.widgets.icons import make_icon
from app.widgets.theme import Theme, blend


def add_action(
    menu: QMenu,
    text: str,
    callback: Callable[[], object],
    shortcut: QKeySequence.StandardKey | str = "",
    icon: str = "",
    tip: str = "",
) -> QAction:
    """`icon` is the name of a Material Design icon, which `paint_icon` draws."""
    action = menu.addAction(text)
    action.triggered.connect(lambda: callback())  # Without Qt's `checked` argument.
    action.setShortcut(QKeySequence(shortcut))
    if tip:
        action.setProperty("does", tip)  # For the list of keys.
        action.setToolTip(f"{tip} ({action.shortcut().toString()})")
    name_icon(action, icon)
    return action


def name_icon(action: QAction, icon: str) -> None:
    action.setProperty("icon_name", icon)


def paint_icon(action: QAction, theme: Theme, colour: str = "") -> None:
    if name := action.property("icon_name"):
        faded = blend(theme.muted, theme.window, 0.4)
        action.setIcon(make_icon(name, colour or theme.text, faded))

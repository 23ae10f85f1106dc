"""Lists the keys of the window from its actions, so that the list cannot fall out of date."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QDockWidget, QMainWindow, QMenu

_INTRODUCTION = """# Keys

This list is made from the window's menus and panels. Alt and the underlined letter open a menu, and
Tab moves from one control to the next. The manual has further keys for [the start
page](window.md#the-start-page), [the graph](models.md), [the samples](window.md#samples) and
[lessons](lessons.md#giving-a-lesson).
"""
IN_DIALOGS = "In other windows"


class Binding(NamedTuple):
    """The keys of one action."""

    group: str
    """Its menu, or else its panel, or `IN_DIALOGS`."""
    does: str
    keys: list[QKeySequence]
    panel: str
    """The panel that must have the focus. It is empty if the keys work in the whole window."""
    source: QAction | QShortcut


def list_bindings(window: QMainWindow) -> list[Binding]:
    """Those of the menus in their order, and then those that only a panel has."""
    groups: dict[QAction | QShortcut, str] = {}
    for title in window.menuBar().actions():
        for action in _actions_below(title):
            groups[action] = f"The {_plain(title.text())} menu"
    for dock in window.findChildren(QDockWidget):
        sources: list[QAction | QShortcut] = [*dock.findChildren(QAction)]
        sources += dock.findChildren(QShortcut)
        for source in sources:
            is_in_dialog = _nearest(QDialog, source) is not None
            groups.setdefault(source, IN_DIALOGS if is_in_dialog else f"In {dock.objectName()}")
    bindings = [_binding(source, group) for source, group in groups.items()]
    bindings.sort(key=lambda binding: binding.group == IN_DIALOGS)
    return [binding for binding in bindings if binding.keys]


def write_keys(window: QMainWindow) -> str:
    """The page of keys, in Markdown."""
    lines = [_INTRODUCTION]
    for group, bindings in groupby(list_bindings(window), lambda binding: binding.group):
        lines += [f"\n## {group}\n", "| Key | Does |", "|---|---|"]
        lines += dict.fromkeys(map(_row, bindings))
    return "\n".join(lines)


def _row(binding: Binding) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    keys = ", ".join(f"**{_escaped(key.toString(native))}**" for key in binding.keys)
    does = _escaped(binding.does)
    if binding.panel and binding.group != f"In {binding.panel}":
        does += f", while *{binding.panel}* has the focus"
    return f"| {keys} | {does} |"


def _actions_below(parent: QAction) -> Iterator[QAction]:
    menu = QMenu.menuInAction(parent)
    for action in menu.actions() if menu else ():
        yield action
        yield from _actions_below(action)


def _binding(source: QAction | QShortcut, group: str) -> Binding:
    owners: list[QObject | None]
    if isinstance(source, QShortcut):
        does, keys, context = source.whatsThis(), source.keys(), source.context()
        owners = [source.parent()]
    else:
        does = source.property("does") or _plain(source.text())
        keys, context = source.shortcuts(), source.shortcutContext()
        owners = [each for each in source.associatedObjects() if not isinstance(each, QMenu)]
    panel = ""
    if context in (
        Qt.ShortcutContext.WidgetShortcut,
        Qt.ShortcutContext.WidgetWithChildrenShortcut,
    ):
        panel = next(filter(None, map(_panel_around, owners)), "")
    return Binding(group, does, list(filter(_is_on_keyboards, keys)), panel, source)


def _is_on_keyboards(keys: QKeySequence) -> bool:
    """Qt's standard keys include some that few keyboards have, such as F14."""
    return not keys.isEmpty() and keys[0].key() <= Qt.Key.Key_F12  # type: ignore[index]


def _panel_around(part: QObject | None) -> str:
    dock = _nearest(QDockWidget, part)
    return "" if dock is None else dock.objectName()


def _nearest(kind: type[QObject], part: QObject | None) -> QObject | None:
    while part is not None and not isinstance(part, kind):
        part = part.parent()
    return part


def _plain(text: str) -> str:
    return re.sub(r"&(.)", r"\1", text).rstrip("…")


def _escaped(text: str) -> str:
    return re.sub(r"([^\w\s])", r"\\\1", text)

"""Draws Material Design icons from the font that QtAwesome ships.

QtAwesome itself is not imported. It loads every class of Qt and twelve fonts, which would take
a fifth of the time that the window needs to open.
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPixmap

_SIDES = (18, 36)
"""The toolbar's size, and twice that for dense screens. Qt scales to any other."""


@cache
def _icon_font() -> tuple[str, dict[str, str]]:
    """The font's family, and the hexadecimal code of each icon's character."""
    package = find_spec("qtawesome")
    assert package is not None and package.origin is not None, "QtAwesome is not installed."
    folder = Path(package.origin).with_name("fonts")
    font = max(folder.glob("materialdesignicons6-webfont*.ttf"))
    codes = max(folder.glob("materialdesignicons6-webfont-charmap*.json"))
    number = QFontDatabase.addApplicationFontFromData(font.read_bytes())
    return QFontDatabase.applicationFontFamilies(number)[0], json.loads(codes.read_bytes())


def icon_pixmap(name: str, colour: QColor | str, side: int) -> QPixmap:
    family, codes = _icon_font()
    font = QFont(family)
    font.setPixelSize(round(side * 0.9))
    font.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(pixmap.rect(), Qt.AlignmentFlag.AlignCenter, chr(int(codes[name], 16)))
    return pixmap


def make_icon(name: str, colour: QColor | str, disabled: QColor | str | None = None) -> QIcon:
    icon = QIcon()
    for side in _SIDES:
        icon.addPixmap(icon_pixmap(name, colour, side))
        if disabled is not None:
            icon.addPixmap(icon_pixmap(name, disabled, side), QIcon.Mode.Disabled)
    return icon

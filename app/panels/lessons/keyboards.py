"""Finds the player's keys on keyboards whose letters or digits are not Latin."""

import sys
import unicodedata

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent

_LINUX_SCAN_CODES = {54: "C", 45: "K", 27: "R", 10: "1", 11: "2", 12: "3"}
_MAC_VIRTUAL_KEYS = {8: "C", 40: "K", 15: "R", 18: "1", 19: "2", 20: "3"}
_COMMAND_MODIFIERS = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


def latin_key(event: QKeyEvent) -> str:
    """What a US keyboard has in that key's place. It is empty if the key is Latin as it is."""
    text = event.text()
    if len(text) != 1 or event.modifiers() & _COMMAND_MODIFIERS:
        return ""
    if text.isascii() and text.isalnum():
        return ""
    if text.isdecimal():
        return str(unicodedata.decimal(text))
    if sys.platform == "win32":  # There, the virtual key of a letter or digit is its ASCII code.
        key = chr(event.nativeVirtualKey())
        return key if key.isascii() and key.isalnum() else ""
    if sys.platform == "darwin":
        return _MAC_VIRTUAL_KEYS.get(event.nativeVirtualKey(), "")
    return _LINUX_SCAN_CODES.get(event.nativeScanCode(), "")

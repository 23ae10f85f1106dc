"""Finds out, before Qt can abort the process, whether a window can open here."""

import ctypes
import os
import socket
import sys
from pathlib import Path

_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11_PACKAGES = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}


NO_DISPLAY = "There is no display to open a window on."
WITHOUT_A_DISPLAY = (
    "Start Trickbench from a desktop or over 'ssh -X', or train without a window: trickbench run"
)


def window_obstacle() -> str | None:
    """Why no window can open, with the fix; None if one can."""
    if missing := missing_libraries():
        return f"Qt needs system libraries that are missing. {how_to_install(missing)}"
    return None if has_display() else f"{NO_DISPLAY} {WITHOUT_A_DISPLAY}"


def missing_libraries() -> list[str]:
    if sys.platform != "linux":
        return []
    needed = _PACKAGES | (_X11_PACKAGES if _on_x11() else {})
    return [package for name, package in needed.items() if not _loads(name)]


def how_to_install(packages: list[str]) -> str:
    return f"On Debian or Ubuntu: sudo apt install {' '.join(packages)}"


def has_display() -> bool:
    return any(map(_answers, _platforms()))


def _platforms() -> list[str]:
    """Those that Qt would try."""
    if chosen := os.environ.get("QT_QPA_PLATFORM"):
        return [each.partition(":")[0].partition("-")[0] for each in chosen.split(";") if each]
    return ["wayland", "xcb"] if sys.platform == "linux" else [sys.platform]


def _on_x11() -> bool:
    return next((p for p in _platforms() if p != "wayland" or _answers(p)), None) == "xcb"


def _answers(platform: str) -> bool:
    if platform == "wayland":
        name = os.environ.get("WAYLAND_DISPLAY", "wayland-0")
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(Path(os.environ.get("XDG_RUNTIME_DIR", "/"), name))) == 0
    return platform != "xcb" or (_loads("libxcb.so.1") and _display_answers())


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _display_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed

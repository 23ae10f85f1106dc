"""Finds out whether a window can open here. Qt would abort the process instead of saying so."""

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
"""The libraries that Qt always needs, each with its Debian package."""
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
"""The further libraries that Qt needs under X11, each with its Debian package."""

NO_DISPLAY = "There is no display to open a window on."
WITHOUT_A_DISPLAY = (
    "Start Trickbench from a desktop or over 'ssh -X', or train without a window: trickbench run"
)


def why_no_window() -> str | None:
    """Why no window can open and how to fix that, or None if one can."""
    if missing := missing_libraries():
        return f"Qt needs system libraries that are missing. {how_to_install(missing)}"
    if not has_display():
        return f"{NO_DISPLAY} {WITHOUT_A_DISPLAY}"
    return None


def missing_libraries() -> list[str]:
    """The Debian packages of the libraries that Qt needs here and cannot load."""
    if sys.platform != "linux":
        return []
    needed = _PACKAGES | _X11_PACKAGES if _on_x11() else _PACKAGES
    return [package for name, package in needed.items() if not _can_load(name)]


def how_to_install(packages: list[str]) -> str:
    return f"On Debian or Ubuntu: sudo apt install {' '.join(packages)}"


def has_display() -> bool:
    return any(map(_is_available, _platforms()))


def _platforms() -> list[str]:
    """The platform plugins that Qt would try, in order."""
    chosen = os.environ.get("QT_QPA_PLATFORM")
    if not chosen:
        return ["wayland", "xcb"] if sys.platform == "linux" else [sys.platform]
    platforms = []
    for entry in filter(None, chosen.split(";")):
        plugin = entry.partition(":")[0]  # Options follow the colon.
        platforms.append(plugin.partition("-")[0])  # `wayland-egl` counts as `wayland`.
    return platforms


def _on_x11() -> bool:
    """Whether Qt would come to use X11."""
    for platform in _platforms():
        if platform != "wayland" or _wayland_answers():
            return platform == "xcb"
    return False


def _is_available(platform: str) -> bool:
    if platform == "wayland":
        return _wayland_answers()
    if platform == "xcb":
        return _can_load("libxcb.so.1") and _x11_answers()
    return True


def _wayland_answers() -> bool:
    folder = os.environ.get("XDG_RUNTIME_DIR", "/")
    name = os.environ.get("WAYLAND_DISPLAY", "wayland-0")
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(Path(folder, name))) == 0


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _x11_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed

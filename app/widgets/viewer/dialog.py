"""The window in which any picture opens large."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from app.widgets.basic import Line, Note, ScrollingPanel
from app.widgets.viewer.canvas import ZOOM_STEP, ImageCanvas, Version
from app.widgets.viewer.versions import MarkSwitches, VersionButtons

_SIDE_WIDTH = 310
_PAN_PIXELS = 60
_PAN_KEYS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


class Viewer(QDialog):
    """One of a series of pictures, with what is known of it at its side.

    A subclass supplies the series: it defines `go_to`, and answers with `show_picture`.
    """

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowFlag(Qt.WindowType.WindowMaximizeButtonHint)
        self.position = 0
        self.name = Note(tone="question")
        self.facts = Note(tone="plain")
        self.problem = Note(tone="error")
        self.canvas = ImageCanvas()
        self.versions = VersionButtons()
        self.size_note = Note()
        self.marks = MarkSwitches()
        self.side = ScrollingPanel()
        self.side.setFixedWidth(_SIDE_WIDTH)
        self.previous = self._button("Previous", "Previous", ["Left"], partial(self._step, -1))
        self.next = self._button("Next", "Next", ["Right"], partial(self._step, 1))
        self.count = Line("muted")
        self.zoom_text = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.zoom_text.setMinimumWidth(self.fontMetrics().horizontalAdvance("10,000%"))
        self.zoom_controls = self._make_zoom_controls()
        self.middle = QHBoxLayout()
        self._lay_out()
        self._bind(["V"], "Next version", self.versions.choose_next)
        self._bind(["M"], "Next masks and boxes", self.marks.switch_to_next)
        for key, (right, down) in _PAN_KEYS.items():
            pan = partial(self.canvas.pan, right * _PAN_PIXELS, down * _PAN_PIXELS)
            self._bind([f"Shift+{key}"], f"Pan {key.lower()}", pan)
        self.versions.chosen.connect(self._show_version)
        self.marks.changed.connect(self._show_marks)
        self.canvas.zoomed.connect(self._show_zoom)
        self.resize(self.screen().availableSize() * 0.85)
        self.canvas.setFocus()

    def go_to(self, position: int) -> None:
        """Shows the picture at this position, now or once it has been read."""
        raise NotImplementedError

    def show_picture(self, position: int, total: int, versions: Sequence[Version]) -> None:
        """`versions` has the best one first. It is empty for a sample that is no image."""
        self.position = position
        self.count.setText(f"{position + 1:,} of {total:,}")
        self.previous.setEnabled(position > 0)
        self.next.setEnabled(position + 1 < total)
        self.show_versions(versions)
        self.canvas.fit()

    def show_versions(self, versions: Sequence[Version]) -> None:
        """Replaces the versions of the picture on show, and keeps the zoom."""
        self.versions.offer(versions)
        self.canvas.setVisible(bool(versions))
        self.zoom_controls.setVisible(bool(versions))
        self._show_version()

    def _show_version(self) -> None:
        version = self.versions.current
        self.canvas.show_version(version)
        self.size_note.say(_describe_size(version) if version else "")
        self.marks.offer(version.marks if version else ())
        self._show_marks()

    def _show_marks(self) -> None:
        self.canvas.show_marks(self.marks.shown)

    def _show_zoom(self) -> None:
        self.zoom_text.setText(f"{self.canvas.scale:,.0%}")

    def _step(self, step: int) -> None:
        self.canvas.setFocus()  # A button that is disabled would pass the focus on to Close.
        self.go_to(self.position + step)

    def _bind(self, keys: list[str], name: str, action: Callable[[], None]) -> None:
        shortcut = QShortcut(self)
        shortcut.setKeys([QKeySequence(key) for key in keys])
        shortcut.setWhatsThis(f"{name}, in the large view")  # Help lists the keys by this.
        shortcut.activated.connect(action)

    def _button(
        self, text: str, name: str, keys: list[str], action: Callable[[], None]
    ) -> QPushButton:
        button = QPushButton(text, autoDefault=False)
        button.setAccessibleName(name)
        button.setToolTip(f"{name} ({keys[0]})")
        button.clicked.connect(lambda: action())
        self._bind(keys, name, button.click)
        return button

    def _make_zoom_controls(self) -> QWidget:
        canvas = self.canvas
        zoom_out = self._button("−", "Zoom out", ["-"], partial(canvas.zoom, 1 / ZOOM_STEP))
        zoom_in = self._button("+", "Zoom in", ["+", "="], partial(canvas.zoom, ZOOM_STEP))
        fit = self._button("Fit", "Fit the image", ["0"], canvas.fit)
        actual = self._button("1:1", "Actual size", ["1"], canvas.show_actual_size)
        controls = QWidget()
        row = QHBoxLayout(controls)
        row.setContentsMargins(0, 0, 24, 0)
        for widget in (zoom_out, self.zoom_text, zoom_in, fit, actual):
            row.addWidget(widget)
        for button in (zoom_out, zoom_in, fit, actual):
            button.setFixedWidth(self.fontMetrics().horizontalAdvance("1:1") + 24)
        return controls

    def _lay_out(self) -> None:
        self.side.column.setContentsMargins(6, 0, 2, 0)
        for widget in (self.facts, self.problem, self.versions, self.size_note, self.marks):
            self.side.column.addWidget(widget)
        self.side.column.addStretch()
        self.middle.addWidget(self.canvas, 2)
        self.middle.addWidget(self.side)
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)
        buttons = QHBoxLayout()
        buttons.addWidget(self.previous)
        buttons.addWidget(self.next)
        buttons.addWidget(self.count, 1)
        buttons.addWidget(self.zoom_controls)
        buttons.addWidget(close)
        column = QVBoxLayout(self)
        column.addWidget(self.name)
        column.addLayout(self.middle, 1)
        column.addLayout(buttons)


def _describe_size(version: Version) -> str:
    height, width = version.pixels.shape[:2]
    own_height, own_width = version.own_size or (height, width)
    text = f"{own_width:,} × {own_height:,} pixels"
    if (own_height, own_width) != (height, width):
        text += f", shown at {width:,} × {height:,}"
    if version.frame.leaves_some_out:
        return f"{text}. The model sees only what is inside the dotted line."
    return f"{text}."

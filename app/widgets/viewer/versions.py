"""The choice between the forms of one picture, and between its masks and boxes."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QHBoxLayout,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.widgets.basic import Note, escape_mnemonics, smaller_font
from app.widgets.marks import legend_html
from app.widgets.picture import Marks, to_image
from app.widgets.viewer.canvas import Version

_MOST_VERSIONS = 3
_ICON_SIZE = QSize(72, 48)


class VersionButtons(QWidget):
    """A thumbnail for each version. It hides itself while there is only one."""

    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.versions: Sequence[Version] = ()
        self.buttons = [QToolButton() for _ in range(_MOST_VERSIONS)]
        self._preferred = ""
        """The title that the user chose last, which holds for the next picture too."""
        group = QButtonGroup(self)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(2)
        for number, button in enumerate(self.buttons):
            button.setText(f"Version {number + 1}")  # Until a picture names its versions.
            button.setCheckable(True)
            button.setAutoRaise(True)
            button.setIconSize(_ICON_SIZE)
            button.setFont(smaller_font(self.font()))
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            button.clicked.connect(partial(self._choose, number))
            group.addButton(button)
            row.addWidget(button, 1)

    @property
    def current(self) -> Version | None:
        preferred = (each for each in self.versions if each.title == self._preferred)
        return next(preferred, next(iter(self.versions), None))

    def offer(self, versions: Sequence[Version]) -> None:
        self.versions = versions
        self.setVisible(len(versions) > 1)
        for number, button in enumerate(self.buttons):
            button.setVisible(number < len(versions))
        for button, version in zip(self.buttons, versions, strict=False):
            button.setText(version.title)
            button.setToolTip(f"{version.title} (V steps through these)")
            button.setIcon(_icon(version))
            button.setChecked(version is self.current)

    def choose_next(self) -> None:
        if self.current is not None:
            self._choose((self.versions.index(self.current) + 1) % len(self.versions))

    def _choose(self, number: int, _checked: bool = False) -> None:
        self._preferred = self.versions[number].title
        self.buttons[number].setChecked(True)
        self.chosen.emit()


def _icon(version: Version) -> QIcon:
    stride = max(max(version.pixels.shape[:2]) // (4 * _ICON_SIZE.width()), 1)
    image = to_image(version.pixels[::stride, ::stride]).scaled(
        _ICON_SIZE, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
    )
    return QIcon(QPixmap.fromImage(image))


class MarkSwitches(QWidget):
    """A check box for each set of masks and boxes, above their legend.

    Two masks would mix their colours, so only one is on at a time.
    """

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.boxes: dict[str, QCheckBox] = {}
        self.legend = Note(tone="plain")
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self._marks: Sequence[Marks] = ()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.addWidget(self.legend)

    @property
    def shown(self) -> list[Marks]:
        return [marks for marks in self._marks if self.boxes[marks.title].isChecked()]

    def offer(self, all_marks: Sequence[Marks]) -> None:
        """A check box keeps its state from one picture to the next."""
        self._marks = all_marks
        for marks in all_marks:
            if marks.title not in self.boxes:
                self._add_box(marks.title)
            kind = " (dashed)" if marks.dashed and marks.boxes else ""
            self.boxes[marks.title].setText(escape_mnemonics(marks.title + kind))
        for title, box in self.boxes.items():
            box.setVisible(any(marks.title == title for marks in all_marks))
        self.setVisible(bool(all_marks))
        masks = [marks.title for marks in self.shown if marks.mask is not None]
        self._settle(masks[-1] if masks else "")

    def switch_to_next(self) -> None:
        """Steps through each set alone, and then none."""
        titles = [marks.title for marks in self._marks]
        shown = [marks.title for marks in self.shown]
        following = titles.index(shown[0]) + 1 if len(shown) == 1 else 0
        for number, title in enumerate(titles):
            self.boxes[title].setChecked(number == following)

    def _add_box(self, title: str) -> None:
        self.boxes[title] = box = QCheckBox()
        box.setToolTip("M steps through the masks and boxes")
        box.setChecked(True)
        box.toggled.connect(partial(self._on_toggled, title))
        self._column.insertWidget(self._column.count() - 1, box)

    def _on_toggled(self, title: str, _checked: bool) -> None:
        self._settle(title)
        self.changed.emit()

    def _settle(self, newest: str) -> None:
        masks = [marks.title for marks in self.shown if marks.mask is not None]
        if newest in masks:
            for title in masks:
                with QSignalBlocker(self.boxes[title]):
                    self.boxes[title].setChecked(title == newest)
        self.legend.say(legend_html(self.shown))

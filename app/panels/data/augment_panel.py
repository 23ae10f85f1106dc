"""The list of augmentations, beside images before and after them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QRect, QSignalBlocker, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QMenu, QPushButton, QToolButton, QWidget

from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from app.widgets.picture_grid import Picture, PictureGrid
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS, KEY, Operation
from workbench_core.spec.protocol.data import AugmentationPreviewRequest, AugmentedSample
from workbench_core.spec.protocol.origins import ImageFile


class BeforeAndAfter(PictureGrid):
    """A column for each sample: without augmentation, and then in each of the first epochs."""

    def __init__(self) -> None:
        super().__init__("Images before and after augmentation")
        self.samples: list[np.ndarray] = []
        self._columns: list[list[Picture]] = []
        self._titles: list[str] = []

    def show_samples(self, samples: list[AugmentedSample]) -> None:
        self.samples = [sample.views.to_array() for sample in samples]
        rows = len(self.samples[0]) if samples else 0
        self._titles = [f"Epoch {row}" if row else "Before" for row in range(rows)]
        self._columns = []
        for sample, views in zip(samples, self.samples, strict=True):
            column = []
            for row, (title, pixels) in enumerate(zip(self._titles, views, strict=True)):
                tip = "\n".join(filter(None, [sample.name, sample.label, title]))
                # With an origin, the viewer would open the file in place of an augmented view.
                origin = ImageFile(path=sample.file) if sample.file and row == 0 else None
                column.append(Picture(pixels, tip=tip, name=sample.name, origin=origin))
            self._columns.append(column)
        self._arrange()

    @property
    def _margin(self) -> int:
        return self.fontMetrics().horizontalAdvance(self._titles[-1]) + 12

    @property
    def _side(self) -> int:
        fitting = min((self.height() - 14) // len(self._titles), (self.width() - self._margin) // 4)
        return max(fitting, 4)

    def _top_of(self, row: int) -> int:
        return 6 + row * self._side + (6 if row else 0)

    def _arrange(self) -> None:
        """The viewer steps through the views of one sample before it comes to the next."""
        fitting = (self.width() - self._margin) // self._side if self._titles else 0
        self.show_pictures([picture for column in self._columns[:fitting] for picture in column])

    def cells(self) -> list[QRect]:
        cells = []
        for position in range(len(self.pictures)):
            column, row = divmod(position, len(self._titles))
            left, side = self._margin + column * self._side, self._side - 3
            cells.append(QRect(left, self._top_of(row), side, side))
        return cells

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            for row, title in enumerate(self._titles):
                place = QRect(0, self._top_of(row), self._margin, self._side)
                painter.drawText(place, Qt.AlignmentFlag.AlignVCenter, title)


class AugmentPanel(QWidget):
    """Edits `data.augment`, and previews it after each edit."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._document = workbench.document
        self._service = workbench.service
        self.form: OptionForm | None = None
        self._form_is_for: tuple[int, str] | None = None
        self.list = QListWidget()
        self.list.setAccessibleName("Augmentations, in order")
        self.list.setFixedHeight(4 * self.fontMetrics().height() + 16)
        self.list.currentRowChanged.connect(self._show_form)
        self.add = QPushButton("Add")
        self.add.setMenu(QMenu(self.add))
        for entry in AUGMENTATIONS:
            self.add.menu().addAction(entry.title, partial(self._add, entry.name))
        self.up = _tool_button("↑", "Move up", partial(self._move, -1))
        self.down = _tool_button("↓", "Move down", partial(self._move, 1))
        self.remove = _tool_button("Remove", "Remove", self._remove)
        buttons = QHBoxLayout()
        for button in (self.add, self.up, self.down, self.remove):
            buttons.addWidget(button)
        self.message = Note()
        self._editor = ScrollingPanel()
        self._editor.setFixedWidth(290)
        self._editor.column.addLayout(buttons)
        self._editor.column.addWidget(self.list)
        self._editor.column.addWidget(self.message)
        self._editor.column.addStretch()
        self.grid = BeforeAndAfter()
        line = QHBoxLayout(self)
        line.setContentsMargins(0, 0, 0, 0)
        line.addWidget(self._editor)
        line.addWidget(self.grid, 1)
        workbench.document.changed.connect(self._redraw)
        workbench.analysis.settled.connect(self._request_preview)
        self._redraw()

    @property
    def _operations(self) -> tuple[Operation, ...]:
        return self._document.experiment.data.augment

    def _edit(self, operations: tuple[Operation, ...], selected_row: int) -> None:
        tables = [operation.to_table() for operation in operations]
        try:
            self._document.edit({KEY: tables}, "change of augmentation")
        except InputError as error:
            self.message.say(str(error), "error")
        else:
            self.list.setCurrentRow(min(selected_row, len(tables) - 1))

    def _add(self, name: str) -> None:
        operations = list(self._operations)
        row = _row_for_new(name, self._operations)
        operations.insert(row, Operation.parse(name, KEY))
        self._edit(tuple(operations), row)

    def _move(self, by: int) -> None:
        operations = list(self._operations)
        row = self.list.currentRow()
        operations.insert(row + by, operations.pop(row))
        self._edit(tuple(operations), row + by)

    def _remove(self) -> None:
        row = self.list.currentRow()
        self._edit(self._operations[:row] + self._operations[row + 1 :], row)

    def _redraw(self) -> None:
        titles = [AUGMENTATIONS.get(operation.op).title for operation in self._operations]
        row = max(self.list.currentRow(), 0)
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems(titles)
            self.list.setCurrentRow(min(row, len(titles) - 1))
        self.message.say("" if titles else "No augmentation yet. Add one to see it.", "muted")
        self._show_form()

    def _show_form(self) -> None:
        row = self.list.currentRow()
        self.up.setEnabled(row > 0)
        self.down.setEnabled(0 <= row < self.list.count() - 1)
        self.remove.setEnabled(row >= 0)
        wanted = (row, self._operations[row].op) if row >= 0 else None
        if wanted == self._form_is_for:
            return
        self._form_is_for = wanted
        if self.form is not None:
            self.form.retire()
            self.form = None
        if row >= 0:
            specs = keyed(f"{KEY}.{row}", self._operations[row].arguments.specs())
            self.form = OptionForm(self._document, specs)
            self._editor.column.insertWidget(self._editor.column.count() - 1, self.form)

    def _request_preview(self) -> None:
        self._service.ask(AugmentationPreviewRequest(self._document.experiment), self._show_preview)

    def _show_preview(self, reply: list[AugmentedSample] | TrickbenchError) -> None:
        if isinstance(reply, TrickbenchError):
            self.message.say(str(reply), "error")
            self._document.fault_found.emit(reply)
            self.grid.show_samples([])
        else:
            self.grid.show_samples(reply)


def _row_for_new(name: str, operations: tuple[Operation, ...]) -> int:
    """A crop goes first, to cut from the full image. Normalising has to stay last."""
    if name == "resized_crop":
        return 0
    if operations and operations[-1].op == "normalise":
        return len(operations) - 1
    return len(operations)


def _tool_button(text: str, name: str, callback: Callable[[], None]) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setAccessibleName(name)
    button.setToolTip(name)
    button.clicked.connect(lambda: callback())
    return button

"""The list of augmentations, beside images before and after them."""

import base64
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QMenu, QPushButton, QToolButton, QWidget

from app.state.document import Document
from app.state.service import ServiceThread
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from app.widgets.picture_grid import to_image
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.catalog.augmentations import AUGMENTATIONS, KEY


class BeforeAndAfter(QWidget):
    """A column for each sample: as it is, then as each of the first epochs has it."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Images before and after augmentation")
        self.samples: list[np.ndarray] = []

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.samples:
            return
        titles = ["Before", *(f"Epoch {n}" for n in range(1, len(self.samples[0])))]
        margin = self.fontMetrics().horizontalAdvance(titles[-1]) + 12
        side = min((self.height() - 14) // len(titles), (self.width() - margin) // 4)
        with QPainter(self) as painter:
            for row, title in enumerate(titles):
                top = 6 + row * side + (6 if row else 0)
                painter.drawText(QRect(0, top, margin, side), Qt.AlignmentFlag.AlignVCenter, title)
                for column, views in enumerate(
                    self.samples[: (self.width() - margin) // max(side, 1)]
                ):
                    image = to_image(views[row])
                    size = image.size().scaled(
                        side - 3, side - 3, Qt.AspectRatioMode.KeepAspectRatio
                    )
                    smooth = image.width() > 32
                    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
                    painter.drawImage(QRect(margin + column * side, top, *size.toTuple()), image)


class AugmentPanel(QWidget):
    def __init__(self, document: Document, service: ServiceThread) -> None:
        super().__init__()
        self._document = document
        self.form: OptionForm | None = None
        self._form_is_for: tuple[int, str] | None = None
        self.list = QListWidget()
        self.list.setAccessibleName("Augmentations, in order")
        self.list.setFixedHeight(4 * self.fontMetrics().height() + 16)
        self.list.currentRowChanged.connect(self._show_form)
        self.add = QPushButton("Add")
        self.add.setMenu(menu := QMenu(self.add))
        for entry in AUGMENTATIONS:
            menu.addAction(entry.title, partial(self._add, entry.name))
        self.up = self._button("↑", "Move up", partial(self._move, -1))
        self.down = self._button("↓", "Move down", partial(self._move, 1))
        self.remove = self._button("Remove", "Remove", self._remove)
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
        document.changed.connect(self._redraw)
        service.answered.connect(self._on_answer)
        self._redraw()

    def _button(self, text: str, name: str, action: Any) -> QToolButton:
        button = QToolButton()
        button.setText(text)
        button.setAccessibleName(name)
        button.setToolTip(name)
        button.clicked.connect(lambda: action())
        return button

    @property
    def _tables(self) -> list[dict[str, Any]]:
        return [operation.to_table() for operation in self._document.experiment.data.augment]

    def _edit(self, tables: list[dict[str, Any]], row: int) -> None:
        try:
            self._document.edit({KEY: tables}, "change of augmentation")
        except InputError as error:
            self.message.say(str(error), "error")
        else:
            self.list.setCurrentRow(min(row, len(tables) - 1))

    def _add(self, name: str) -> None:
        tables = self._tables
        row = len(tables) - any(table["op"] == "normalise" for table in tables)
        row = 0 if name == "resized_crop" else row  # First, it is cut from the full image.
        tables.insert(row, {"op": name})
        self._edit(tables, row)

    def _move(self, by: int) -> None:
        tables, row = self._tables, self.list.currentRow()
        tables.insert(row + by, tables.pop(row))
        self._edit(tables, row + by)

    def _remove(self) -> None:
        tables, row = self._tables, self.list.currentRow()
        del tables[row]
        self._edit(tables, row)

    def _redraw(self) -> None:
        titles, row = (
            [AUGMENTATIONS.get(t["op"]).title for t in self._tables],
            self.list.currentRow(),
        )
        self.list.blockSignals(True)
        self.list.clear()
        self.list.addItems(titles)
        self.list.setCurrentRow(min(max(row, 0), len(titles) - 1))
        self.list.blockSignals(False)
        self.message.say("" if titles else "No augmentation yet. Add one to see it.", "muted")
        self._show_form()

    def _show_form(self) -> None:
        row = self.list.currentRow()
        self.up.setEnabled(row > 0)
        self.down.setEnabled(0 <= row < self.list.count() - 1)
        self.remove.setEnabled(row >= 0)
        wanted = (row, self._tables[row]["op"]) if row >= 0 else None
        if wanted == self._form_is_for:
            return
        if self.form is not None:
            self.form.setParent(None)
            self.form.deleteLater()
        self.form, self._form_is_for = None, wanted
        if wanted is not None:
            specs = keyed(f"{KEY}.{row}", AUGMENTATIONS.get(wanted[1]).options.specs())
            self.form = OptionForm(self._document, specs)
            self._editor.column.insertWidget(self._editor.column.count() - 1, self.form)

    def _on_answer(self, question: str, answer: Any) -> None:
        if question != "preview":
            return
        if isinstance(answer, TrickbenchError):
            self.message.say(str(answer), "error")
            answer = []
        self.grid.samples = [
            np.frombuffer(base64.b64decode(sample["pixels"]), np.uint8).reshape(sample["shape"])
            for sample in answer
        ]
        self.grid.update()

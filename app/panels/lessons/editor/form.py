"""A form whose fields show places of the draft, with each problem below its field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from PySide6.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from app.panels.lessons.editor.fields import Field, MarkdownField
from app.state.lesson_writing import LessonWriting
from app.widgets.basic import Fold, Note, ScrollingPanel, plain_tooltip
from app.widgets.tab_order import order_tabs
from workbench_core.lessons.draft import Place

F = TypeVar("F", bound=Field)


@dataclass(frozen=True)
class Section:
    """A column of a form."""

    column: QVBoxLayout
    fold: Fold | None = None
    """The button that shows it, if it starts folded away."""


class DraftForm(ScrollingPanel):
    """Its fields are known by their places, counted from `root`."""

    def __init__(self, writing: LessonWriting) -> None:
        super().__init__()
        self.writing = writing
        self.root: Place = ()
        self.fields: dict[Place, Field] = {}
        self.problems: dict[Place, Note] = {}
        self._folds: dict[Place, Fold | None] = {}
        self.column.setSpacing(3)
        self.top = Section(self.column)
        self.add_problem(self.top, ())

    def focusNextPrevChild(self, forwards: bool) -> bool:
        order_tabs(self.column)  # A table's rows are built later than the fields below them.
        return super().focusNextPrevChild(forwards)

    def add(
        self,
        section: Section,
        label: str,
        place: Place,
        field: F,
        help: str = "",
        tools: Sequence[QWidget] = (),
        write: Callable[..., None] | None = None,
    ) -> F:
        """`tools` stand beside the label. `write` replaces the ordinary edit of `place`."""
        caption = QLabel(label)
        caption.setWordWrap(True)
        caption.setBuddy(field)
        caption.setProperty("tone", "heading")
        if help:
            for widget in (caption, field):
                widget.setToolTip(plain_tooltip(help))
        line = QHBoxLayout()
        line.setContentsMargins(0, 6, 0, 0)
        line.addWidget(caption, 1)
        for tool in tools:
            line.addWidget(tool)
        section.column.addLayout(line)
        section.column.addWidget(field)
        self.bind(label, place, field, write)
        self.add_problem(section, place)
        return field

    def add_markdown(
        self, section: Section, label: str, place: Place, hint: str, lines: int
    ) -> MarkdownField:
        field = MarkdownField(label, hint, lines, self.writing.add_picture)
        help = "Write *emphasis*, **bold** and `code` like this, and a formula between two $."
        return self.add(section, label, place, field, help, field.tools)

    def bind(
        self, label: str, place: Place, field: Field, write: Callable[..., None] | None = None
    ) -> None:
        self.fields[place] = field
        field.edited.connect(write or partial(self._edit, label, place))

    def add_problem(self, section: Section, place: Place) -> None:
        self.problems[place] = Note(tone="error")
        self._folds[place] = section.fold
        section.column.addWidget(self.problems[place])

    def add_fold(self, title: str) -> Section:
        body = QWidget()
        column = QVBoxLayout(body)
        column.setContentsMargins(16, 0, 0, 6)
        column.setSpacing(3)
        fold = Fold(title, body)
        fold.setObjectName("section")
        self.column.addSpacing(4)
        self.column.addWidget(fold)
        self.column.addWidget(body)
        return Section(column, fold)

    def side_by_side(self, section: Section, *shares: int) -> list[Section]:
        line = QHBoxLayout()
        line.setSpacing(12)
        section.column.addLayout(line)
        sections = []
        for share in shares:
            outer = QVBoxLayout()
            line.addLayout(outer, share)
            column = QVBoxLayout()
            column.setSpacing(3)
            outer.addLayout(column)
            outer.addStretch()
            sections.append(Section(column, section.fold))
        return sections

    def refresh(self) -> None:
        draft = self.writing.draft
        for place, field in self.fields.items():
            field.show_value(draft.value_at((*self.root, *place)))
        if self.writing.is_checked:  # Until then, the last messages stay, and so do not flicker.
            self._show_problems()

    def reveal(self, place: Place) -> None:
        """Unfold the field at this place of the draft, and scroll to it."""
        place = place[len(self.root) :]
        nearest = next(
            place[:end] for end in range(len(place), -1, -1) if place[:end] in self._folds
        )
        if fold := self._folds[nearest]:
            fold.setChecked(True)
        self.column.activate()
        self.ensureWidgetVisible(self.fields.get(place) or self.problems[nearest])

    def _show_problems(self) -> None:
        checked = self.writing.checked
        for place, note in self.problems.items():
            full = (*self.root, *place)
            message = checked.problems.get(full) or checked.warnings.get(full, "")
            if message and not note.text() and (fold := self._folds[place]):
                fold.setChecked(True)
            note.say(message)

    def _edit(self, label: str, place: Place, value: object) -> None:
        merges = self.fields[place].is_typed
        description = f"change of “{label}”"
        self.writing.document.edit((*self.root, *place), value, description, merges)

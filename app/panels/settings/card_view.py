"""The card of a trick or an optimizer, with links to the lessons that teach it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.widgets.basic import Link, Note
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.cards import Card

PlayLesson = Callable[[Path], object]


class CardView(QWidget):
    """A paragraph for each part of a card."""

    def __init__(self, card: Card, play_lesson: PlayLesson | None) -> None:
        """Without `play_lesson`, as in a dialog, the card has no links."""
        super().__init__()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        self.does = Note(card.does, "")
        column.addWidget(self.does)
        for heading, text in card.points().items():
            column.addWidget(Note(f"{heading}: {text}"))
        self.links: list[Link] = []
        if play_lesson is None:
            return
        for name in card.lessons:
            path = bundled.lessons()[name]
            link = Link("Play this lesson. Your experiment stays as it is.")
            column.addWidget(link)
            link.say(f"Lesson: {bundled.lesson_titles()[path]}", "answer")
            link.activated.connect(partial(play_lesson, path))
            self.links.append(link)

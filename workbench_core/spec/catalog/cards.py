"""The cards that explain tricks and optimizers. Their texts are in `resources/cards/`."""

import tomllib
from dataclasses import dataclass

from workbench_core.locations import resource


@dataclass(frozen=True)
class Card:
    """What a user should know before switching a trick on, or choosing an optimizer."""

    does: str
    helps: str = ""
    hurts: str = ""
    trap: str = ""
    """A mistake that a user could make with it."""
    lessons: tuple[str, ...] = ()
    """The names of the bundled lessons that teach it."""

    def points(self) -> dict[str, str]:
        """The parts that follow the description, by their headings. Empty ones are left out."""
        parts = {"When it helps": self.helps, "What it costs": self.hurts, "The trap": self.trap}
        return {heading: text for heading, text in parts.items() if text}


def read_card(name: str) -> Card:
    """`name` is the file's path within `resources/cards/`, without its ending."""
    table = tomllib.loads(resource("cards", f"{name}.toml").read_text("utf-8"))
    lessons = tuple(table.pop("lessons", ()))
    return Card(**table, lessons=lessons)

"""The words that the player, the views and the handout add to a lesson's own text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

PLAYER_WORDS = {
    "step": "Step",
    "epoch": "Epoch",
    "seconds": "Seconds",
    "training_loss": "Training loss",
    "layer": "Layer",
}
"""Each word's key in a lesson's `[words]` table, and its English. Views declare further ones."""

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Words:
    """Looks a word up in the lesson's own table first, and then in the English ones."""

    own: Mapping[str, str] = field(default_factory=dict)
    further: Mapping[str, str] = field(default_factory=dict)
    """The English of the words that a view declares."""

    def say(self, key: str, /, **values: object) -> str:
        """The text, with each `{name}` filled in. Other braces in a teacher's text stay."""
        text = self.own.get(key) or self.further.get(key) or PLAYER_WORDS[key]
        return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), text)

    def with_english(self, further: Mapping[str, str]) -> "Words":
        return Words(self.own, {**self.further, **further})

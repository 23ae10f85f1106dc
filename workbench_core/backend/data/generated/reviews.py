"""Writes `toy-reviews`: short reviews from a small grammar, each positive or negative.

Counting words does not tell the class. "Not" turns a judgement round, and where a review weighs
two judgements, the one after "but" decides. Some adjectives are so rare that a model meets them
first in validation, which favours one that knows English already.
"""

import csv
import random
from collections.abc import Sequence
from pathlib import Path

_COUNT = 3000
_SEED = 21
_NEGATED_SHARE = 0.35

_PARTS = {
    "film": ("acting", "plot", "music", "ending", "script"),
    "book": ("story", "writing", "ending", "first chapter", "dialogue"),
    "hotel": ("room", "breakfast", "service", "view", "garden"),
    "restaurant": ("soup", "menu", "service", "dessert", "bread"),
    "concert": ("singing", "sound", "band", "lighting", "encore"),
}
_PRAISE = """
    good great excellent wonderful lovely superb brilliant pleasant fantastic delightful charming
    beautiful amazing enjoyable splendid marvellous impressive terrific outstanding perfect
    magnificent fabulous gorgeous admirable exquisite satisfying stunning remarkable glorious
    flawless sublime stellar exceptional appealing elegant enchanting phenomenal pleasing
    captivating refreshing inspiring dazzling heavenly masterful memorable sensational
    spectacular tremendous awesome graceful
"""
_BLAME = """
    bad poor awful terrible dull dreadful boring horrible disappointing unpleasant weak mediocre
    miserable tedious lousy annoying appalling bland clumsy dismal atrocious pathetic ugly sloppy
    abysmal dreary hideous inferior irritating lifeless nasty painful shabby tiresome unbearable
    useless worthless wretched ghastly horrid disgusting embarrassing feeble hopeless insipid
    lame rotten shoddy vile woeful
"""
_ADJECTIVES = {True: _PRAISE.split(), False: _BLAME.split()}
_VERBS = {
    True: ("like", "enjoy", "love", "admire", "recommend"),
    False: ("hate", "dislike", "regret", "resent", "detest"),
}
_DEGREES = ("", "", "", "really ", "very ", "truly ")
_PEOPLE = ("my sister", "a friend", "my neighbour", "two colleagues", "my father", "the children")
_DAYS = ("Monday", "Tuesday", "Friday", "Saturday", "Sunday")
_ASIDES = (
    "I heard of this {thing} from {person}.",
    "It was a rainy {day}.",
    "We had talked about the {thing} for weeks.",
    "I paid for it myself.",
    "I did not know much about the {thing} before.",
    "On {day} I told {person} about it.",
    "This is my first review.",
    "I was with {person}, but we did not talk much.",
    "It was not my idea.",
    "I am writing this on the train home.",
)


class _Writer:
    """Draws only with `random()`, whose numbers are the same in every version of Python."""

    def __init__(self) -> None:
        self._random = random.Random(_SEED).random

    def review(self, is_positive: bool) -> str:
        thing = self._any(list(_PARTS))
        parts = list(_PARTS[thing])
        deciding = self._judgement(self._take(parts), is_positive)
        outweighed = self._judgement(self._take(parts), not is_positive)
        agreeing = self._judgement(self._take(parts), is_positive)
        verdict = self._any(
            (
                deciding,
                deciding,
                f"{deciding}, and {agreeing}",
                f"{outweighed}, but {deciding}",
                f"although {outweighed}, {deciding}",
            )
        )
        asides = list(_ASIDES)
        sentences = [
            self._take(asides).format(thing=thing, person=self._any(_PEOPLE), day=self._any(_DAYS))
            for _ in range(int(7 * self._random() ** 3))
        ]
        place = int(self._random() * (len(sentences) + 1))
        sentences.insert(place, f"{verdict[0].upper()}{verdict[1:]}.")
        return " ".join(sentences)

    def _judgement(self, part: str, is_positive: bool) -> str:
        is_negated = self._random() < _NEGATED_SHARE
        praises = is_positive != is_negated
        if self._random() < 0.2:
            return f"I {'do not ' if is_negated else ''}{self._any(_VERBS[praises])} the {part}"
        adjectives = _ADJECTIVES[praises]
        # The later an adjective comes in its list, the rarer it is.
        adjective = adjectives[int(len(adjectives) * self._random() * self._random() ** 2)]
        return f"the {part} was {'not ' if is_negated else self._any(_DEGREES)}{adjective}"

    def _any(self, choices: Sequence[str]) -> str:
        return choices[int(self._random() * len(choices))]

    def _take(self, choices: list[str]) -> str:
        return choices.pop(int(self._random() * len(choices)))


def write_reviews(path: Path) -> None:
    """Half of the reviews are positive, and no two are the same."""
    writer = _Writer()
    labels: dict[str, str] = {}
    while len(labels) < _COUNT:
        is_positive = len(labels) % 2 == 0
        labels.setdefault(writer.review(is_positive), "positive" if is_positive else "negative")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("text", "label"), *labels.items()])

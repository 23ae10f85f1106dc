"""The marks that the user can put on a node, each of which sets an option of a trick."""

from collections.abc import Mapping

from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.trick_traits import LayerMark
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.layer_names import covers

ChosenLayers = list[str] | dict[str, int | float]
"""Patterns of layer names, each with a number if the trick assigns one."""


def declared_marks() -> dict[str, LayerMark]:
    """The mark of each trick that has one, by the trick's name."""
    return {entry.name: entry.mark for entry in TRICKS if entry.mark is not None}


class Marks:
    """The marks on an experiment's layers, and the edits that change them."""

    def __init__(
        self, tricks: Mapping[str, Options], automatic: Mapping[str, ChosenLayers]
    ) -> None:
        """`automatic` has the layers that each trick chooses where its option is `auto`."""
        self._marks = declared_marks()
        self._patterns: dict[str, dict[str, float]] = {}
        for trick, mark in self._marks.items():
            chosen = getattr(tricks[trick], mark.option) if trick in tricks else ()
            if chosen == "auto":
                chosen = automatic.get(trick, ())
            self._patterns[trick] = chosen if isinstance(chosen, dict) else dict.fromkeys(chosen, 1)

    @property
    def is_empty(self) -> bool:
        return not any(self._patterns.values())

    def has(self, trick: str, box: Box) -> bool:
        return self.factor(trick, box) is not None

    def factor(self, trick: str, box: Box) -> float | None:
        """The node's number, or None if it is unmarked. The last pattern that covers it counts."""
        for pattern, factor in reversed(self._patterns[trick].items()):
            if box.layer and covers(pattern, box.layer):
                return factor
        return None

    def can_mark(self, trick: str, box: Box) -> bool:
        return box.parameters > 0 or not self._marks[trick].needs_weights

    def badge(self, box: Box) -> str:
        """The short text that shows a node's marks on the canvas."""
        words = []
        for trick, mark in self._marks.items():
            factor = self.factor(trick, box)
            changes_nothing = mark.has_factor and factor == 1
            if factor is not None and self.can_mark(trick, box) and not changes_nothing:
                words.append(mark.badge.format(factor))
        return " · ".join(words)

    def switch(
        self, trick: str, layer: str, on: bool, boxes: Mapping[str, Box]
    ) -> dict[str, object]:
        """The experiment's new values, with the trick's mark put on that layer or taken off it."""
        patterns = list(self._patterns_outside(trick, layer))
        if on:
            return self._values_for(trick, [*patterns, layer])
        kept = [pattern for pattern in patterns if not covers(pattern, layer)]
        markable = [
            box.layer
            for box in boxes.values()
            if box.layer and not box.children and self.can_mark(trick, box)
        ]
        # The pattern of a block around the layer goes too, so its other layers are listed instead.
        for pattern in patterns:
            if covers(pattern, layer):
                kept += [
                    name for name in markable if covers(pattern, name) and not covers(layer, name)
                ]
        return self._values_for(trick, list(dict.fromkeys(kept)))

    def set_factor(self, trick: str, layer: str, factor: object) -> dict[str, object]:
        """The experiment's new values. `factor` is what the user typed, or None to remove it."""
        factors: dict[str, object] = dict(self._patterns_outside(trick, layer))
        if factor is not None and factor is not False:
            factors[layer] = factor
        return self._values_for(trick, factors)

    def _patterns_outside(self, trick: str, layer: str) -> dict[str, float]:
        """The trick's patterns, without those for the layer itself or for parts of it."""
        patterns = self._patterns[trick]
        return {pattern: value for pattern, value in patterns.items() if not covers(layer, pattern)}

    def _values_for(self, trick: str, chosen: list[str] | dict[str, object]) -> dict[str, object]:
        if not chosen:
            return {f"tricks.{trick}": False}
        return {f"tricks.{trick}.{self._marks[trick].option}": chosen}

"""The marks that the user can put on a node, each of which sets an option of a trick."""

from collections.abc import Mapping
from dataclasses import dataclass

from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.layer_names import covers

ChosenLayers = list[str] | dict[str, int | float]
"""Patterns of layer names, each with a number if the trick assigns one."""


@dataclass(frozen=True)
class Mark:
    """A trick that applies to some layers, and the option that names them."""

    trick: str
    option: str
    needs_weights: bool = False


FROZEN = Mark("freeze", "layers", needs_weights=True)
CHECKPOINTED = Mark("checkpointing", "blocks")
RATE_FACTOR = Mark("layer_rates", "factors", needs_weights=True)


class Marks:
    """The marks of an experiment's layers, and the edits that change them."""

    def __init__(
        self, tricks: Mapping[str, Options], automatic: Mapping[str, ChosenLayers]
    ) -> None:
        """`automatic` has the layers that each trick chooses where its option is `auto`."""
        self._patterns: dict[Mark, dict[str, float]] = {}
        for mark in (FROZEN, CHECKPOINTED, RATE_FACTOR):
            chosen = getattr(tricks[mark.trick], mark.option) if mark.trick in tricks else ()
            if chosen == "auto":
                chosen = automatic.get(mark.trick, ())
            self._patterns[mark] = chosen if isinstance(chosen, dict) else dict.fromkeys(chosen, 1)

    @property
    def is_empty(self) -> bool:
        return not any(self._patterns.values())

    def has(self, mark: Mark, box: Box) -> bool:
        return bool(self._values(mark, box))

    def rate_factor(self, box: Box) -> float | None:
        """The node's multiple of the learning rate. Of several patterns, the last one counts."""
        factors = self._values(RATE_FACTOR, box)
        return factors[-1] if factors else None

    def badge(self, box: Box) -> str:
        """The short text that shows a node's marks on the canvas."""
        words = []
        if box.parameters and self.has(FROZEN, box):
            words.append("frozen")
        if self.has(CHECKPOINTED, box):
            words.append("ckpt")
        factor = self.rate_factor(box)
        if box.parameters and factor not in (None, 1):
            words.append(f"lr ×{factor:g}")
        return " · ".join(words)

    def switch(
        self, mark: Mark, layer: str, on: bool, boxes: Mapping[str, Box]
    ) -> dict[str, object]:
        """The experiment's new values, with the mark put on that layer or taken off it."""
        patterns = list(self._patterns_outside(mark, layer))
        if on:
            return _values_for(mark, [*patterns, layer])
        kept = [pattern for pattern in patterns if not covers(pattern, layer)]
        # The pattern of a block around the layer goes too, so its other layers are listed instead.
        for pattern in patterns:
            if covers(pattern, layer):
                marked = _markable_layers(mark, pattern, boxes)
                kept += [other for other in marked if not covers(layer, other)]
        return _values_for(mark, list(dict.fromkeys(kept)))

    def set_rate_factor(self, layer: str, factor: object) -> dict[str, object]:
        """The experiment's new values. `factor` is what the user typed, or None to remove it."""
        factors: dict[str, object] = dict(self._patterns_outside(RATE_FACTOR, layer))
        if factor is not None and factor is not False:
            factors[layer] = factor
        return _values_for(RATE_FACTOR, factors)

    def _values(self, mark: Mark, box: Box) -> list[float]:
        if not box.layer:
            return []
        patterns = self._patterns[mark]
        return [value for pattern, value in patterns.items() if covers(pattern, box.layer)]

    def _patterns_outside(self, mark: Mark, layer: str) -> dict[str, float]:
        """The mark's patterns, without those for the layer itself or for parts of it."""
        patterns = self._patterns[mark]
        return {pattern: value for pattern, value in patterns.items() if not covers(layer, pattern)}


def _markable_layers(mark: Mark, pattern: str, boxes: Mapping[str, Box]) -> list[str]:
    layers = []
    for box in boxes.values():
        if box.children or (mark.needs_weights and not box.parameters):
            continue
        if box.layer and covers(pattern, box.layer):
            layers.append(box.layer)
    return layers


def _values_for(mark: Mark, chosen: list[str] | dict[str, object]) -> dict[str, object]:
    if not chosen:
        return {f"tricks.{mark.trick}": False}
    return {f"tricks.{mark.trick}.{mark.option}": chosen}

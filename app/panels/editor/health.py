"""Finds the nodes that train badly, from the histograms that a run has recorded."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from workbench_core.diagnosis.blow_ups import has_blown_up
from workbench_core.diagnosis.history import History
from workbench_core.spec.experiment.boxes import Box
from workbench_core.store.contents import RunContents

_DEAD_SHARE = 0.2
"""A layer is reported once this share of its units is dead."""
_VANISHING_RATIO = 1e-4
"""A layer is reported if its gradient is under this share of the largest layer's."""


class _Problem(NamedTuple):
    severity: float
    """Dead units count by their share, so either of the other two problems outranks them."""
    text: str


def training_problems(contents: RunContents, boxes: Mapping[str, Box]) -> dict[str, str]:
    """A short text for each node with a problem, by its key. A block gets the worst inside it."""
    worst: dict[str, _Problem] = {}
    for layer, problem in _latest_problems(contents):
        for name in _names_covering(layer):
            worst[name] = max(worst.get(name, problem), problem)
    return {key: worst[box.layer].text for key, box in boxes.items() if box.layer in worst}


def node_of(layer: str, boxes: Mapping[str, Box]) -> str | None:
    """The key of the innermost of those nodes that is the layer, or holds it."""
    keys = {box.layer: key for key, box in boxes.items()}
    covering = [keys[name] for name in _names_covering(layer) if name in keys]
    return covering[-1] if covering else None


def _latest_problems(contents: RunContents) -> Iterator[tuple[str, _Problem]]:
    gradients = {
        layer: max(abs(table["low"][-1]), abs(table["high"][-1]))
        for layer, table in contents.under("histograms/gradients").items()
    }
    largest = max(filter(np.isfinite, gradients.values()), default=0)
    # Dead units, or a loss that has blown up, leave no gradient either, and they are the cause.
    vanishing = {
        layer for layer, size in gradients.items() if 0 < size < _VANISHING_RATIO * largest
    }
    if vanishing and has_blown_up(History(contents, None)):
        vanishing = set()
    for layer, table in contents.under("histograms/activations").items():
        if table["nonfinite"][-1]:
            yield layer, _Problem(3, "not finite")
        elif layer in vanishing:
            yield layer, _Problem(2, "gradient vanishes")
        elif (dead := table["dead"][-1]) >= _DEAD_SHARE:
            yield layer, _Problem(dead, f"{dead:.0%} dead")


def _names_covering(layer: str) -> Iterator[str]:
    """The layer and the blocks around it, also with `*` for the number of a block's repeat."""
    parts = layer.split(".")
    any_repeat = ["*" if part.isdecimal() else part for part in parts]
    for length in range(1, len(parts) + 1):
        yield ".".join(parts[:length])
        yield ".".join(any_repeat[:length])

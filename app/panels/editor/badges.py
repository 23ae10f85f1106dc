"""What a node's badge says: the tricks that name it, and its health in training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.layer_names import covers
from workbench_core.store.contents import RunContents

OPTIONS = {"freeze": "layers", "checkpointing": "blocks", "layer_rates": "factors"}
DEAD = 0.2
"""The share of dead units from which a node says so."""
VANISHING = 1e-4
"""A gradient this much smaller than the largest layer's is vanishing."""


class Marks:
    """The layers that freezing, checkpointing and rates name, with `auto` worked out."""

    def __init__(self, tricks: Mapping[str, Any], resolved: Mapping[str, Any]) -> None:
        self.named: dict[str, dict[str, Any]] = {}
        for name, option in OPTIONS.items():
            value = tricks[name][option] if tricks.get(name) else ()
            value = resolved.get(name, ()) if value == "auto" else value
            self.named[name] = (
                dict(value) if isinstance(value, dict) else dict.fromkeys(value, True)
            )

    def of(self, name: str, layer: str | None) -> Any:
        """True, a factor, or None."""
        found = [
            value for pattern, value in self.named[name].items() if layer and covers(pattern, layer)
        ]
        return found[-1] if found else None

    def badge(self, box: Box) -> str:
        frozen, recomputed, factor = (self.of(name, box.layer) for name in OPTIONS)
        rate = f"lr ×{factor:g}" if factor not in (None, 1) and box.parameters else None
        words = ["frozen" * bool(frozen and box.parameters), "ckpt" * bool(recomputed), rate]
        return " · ".join(filter(None, words))

    def changed(self, name: str, box: Box, value: Any, boxes: Mapping[str, Box]) -> dict[str, Any]:
        """The edit that gives one node that `value`; a false one takes its mark away."""
        assert box.layer is not None
        named = {p: v for p, v in self.named[name].items() if not covers(box.layer, p)}
        if value is not None and value is not False:
            named[box.layer] = value
        elif name != "layer_rates":
            for pattern in [p for p in named if covers(p, box.layer)]:  # Its siblings keep theirs.
                del named[pattern]
                others = [
                    b
                    for b in boxes.values()
                    if b.layer and not b.children and (b.parameters or name != "freeze")
                ]
                named |= {
                    str(b.layer): True
                    for b in others
                    if covers(pattern, str(b.layer)) and not covers(box.layer, str(b.layer))
                }
        if not named:
            return {f"tricks.{name}": False}
        return {f"tricks.{name}.{OPTIONS[name]}": named if name == "layer_rates" else list(named)}


def health(contents: RunContents, boxes: Mapping[str, Box]) -> dict[str, str]:
    """From the newest probe. A block shows the worst that is inside it."""
    gradients = {
        name: max(abs(table["low"][-1]), abs(table["high"][-1]))
        for name, table in contents.under("histograms/gradients").items()
    }
    largest = max(filter(np.isfinite, gradients.values()), default=0)
    troubles = {}
    for name, table in contents.under("histograms/activations").items():
        if table["nonfinite"][-1]:
            troubles[name] = 3, "not finite"
        elif gradients.get(name, largest) < VANISHING * largest:
            troubles[name] = 2, "gradient vanishes"
        elif (dead := table["dead"][-1]) >= DEAD:
            troubles[name] = dead, f"{dead:.0%} dead"
    worst: dict[str, tuple[float, str]] = {}
    for name, trouble in troubles.items():
        for parts in (
            name.split("."),
            ["*" if part.isdecimal() else part for part in name.split(".")],
        ):
            for layer in (".".join(parts[:n]) for n in range(1, len(parts) + 1)):
                worst[layer] = max(worst.get(layer, trouble), trouble)
    return {key: worst[box.layer][1] for key, box in boxes.items() if box.layer in worst}

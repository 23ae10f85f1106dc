"""The other choices that a drawn node could take, each of which can get a verdict."""

from typing import NamedTuple

from pydantic import JsonValue

from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import walk

_RIVALS = {
    "rms_norm": "layer_norm",
    "layer_norm": "rms_norm",
    "batch_norm": "group_norm",
    "group_norm": "batch_norm",
}
"""The layer that is usually tried in the place of another."""


class NodeChoice(NamedTuple):
    """A change to a model, as the experiment keys that `--try` would take."""

    title: str
    values: dict[str, JsonValue]


def other_choices(spec: ModelSpec, where: str, key: str) -> list[NodeChoice]:
    """Those of the node with this key, in the model at `where`. Numbers have too many to list."""
    nodes = dict(walk(spec.nodes))
    if key not in nodes:
        return []
    node, choices = nodes[key], []
    for name, option in node.arguments.specs().items():
        current = getattr(node.arguments, name)
        if isinstance(current, bool):
            others = {"off" if current else "on": not current}
        elif option.kind is None:
            others = {str(value): value for value in option.choices if value != current}
        else:
            continue
        for word, value in others.items():
            values: dict[str, JsonValue] = {f"{where}.nodes.{key}.{name}": value}
            choices.append(NodeChoice(f"{option.label}: {word}", values))
    if rival := _RIVALS.get(node.op):
        alike = [each for each, other in nodes.items() if other.op == node.op]
        title = f"{LAYERS.get(rival).title} in place of every {LAYERS.get(node.op).title}"
        choices.append(NodeChoice(title, {f"{where}.nodes.{each}.op": rival for each in alike}))
    return choices

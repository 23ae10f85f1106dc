"""Random graphs, and the text of a Python file with a few models."""

import math

from hypothesis import strategies as st

from workbench_core.backend.models.shapes import ShapeInference
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import ends_of, parse_nodes

_SMALL_ARGUMENTS = {
    "out_channels": [2, 4, "same"],
    "out_features": [3, "classes"],
    "kernel_size": [1, 2, 3],
    "stride": [1, 2],
    "groups": [1, 2],
    "dilation": [1, 2],
    "hidden_size": [3],
    "bidirectional": [False, True],
    "keep": ["last", "all"],
    "heads": [1, 2],
    "width": [2],
    "dim": [1, 2, -1],
    "repeat": [1, 2, 3],
    "step": [1, 2],
    "padding_idx": ["none", 0],
    "mode": ["nearest", "linear"],
}
_LAYERS = [entry for entry in LAYERS if entry.name not in ("module", "output")]
_IDS = ["a", "b", "class", "in", "größe", "x", "inputs", "nn", "Model", "ﬁ", "self"]
"""Some of these are keywords, or names that an exported script also uses."""
_MAX_DEPTH = 2


@st.composite
def tables(draw, depth=0):
    """The node tables of a random graph. It often has faults, such as wrong shapes."""
    layers = list(_LAYERS)
    if depth < _MAX_DEPTH:
        layers += [LAYERS.get("block")] * 8  # Or few graphs would have a block.
    nodes = []
    for name in draw(st.lists(st.sampled_from(_IDS), min_size=1, max_size=5 - depth, unique=True)):
        entry = draw(st.sampled_from(layers))
        earlier = ["input", *(node["id"] for node in nodes)]
        count = draw(st.integers(entry.min_inputs, min(entry.max_inputs, 2)))
        inputs = [earlier[-1], draw(st.sampled_from(earlier))][:count]
        node = {"id": name, "op": entry.name, "inputs": inputs}
        for argument, values in _SMALL_ARGUMENTS.items():
            if argument in entry.options.model_fields:
                node[argument] = draw(st.sampled_from(values))
        if entry.name == "block":
            node["nodes"] = draw(tables(depth + 1)) if depth < _MAX_DEPTH else []
        nodes.append(node)
    return nodes


def mended(tables, shape, classes=3):
    """The graph with all its faults fixed and a linear head added.

    Returns None if the offered fixes do not lead to a small graph that works.
    """
    nodes = parse_nodes(tables, "model.nodes")
    for _ in range(25):
        inference = ShapeInference(classes)
        placed = inference.place(nodes, shape)
        editor = GraphEditor(nodes)
        if not inference.faults:
            if max(math.prod(each.shape) for each in placed.values()) > 20_000:
                return None
            flatten = editor.append(ends_of(nodes)[0], {"op": "flatten"})
            editor.append(flatten, {"op": "linear"})
            return parse_nodes(editor.to_tables(), "model.nodes")
        fault = next(iter(inference.faults.values()))
        if fault.fix is None:
            return None
        fault.fix.apply(editor, fault.key)
        nodes = parse_nodes(editor.to_tables(), "model.nodes")
    return None


MODELS = """
import torch
from torch import nn

class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv2d(3, 4, 7, 7), nn.BatchNorm2d(4), nn.ReLU()
        self.fc = nn.Linear(64, 1000)

    def forward(self, x):
        return self.fc(self.act(self.norm(self.conv(x))).view(x.size(0), -1))

class Branching(nn.Module):
    def __init__(self, num_classes=2):
        super().__init__()
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(784, 8), nn.ReLU())
        self.fc = nn.Linear(8, num_classes)

    def forward(self, x):
        return self.fc(self.body(x if x.min() >= 0 else -x))

class Gate(nn.Module):
    def __init__(self, channels, start=1.0):
        super().__init__()
        self.gain = nn.Parameter(start + torch.randn(channels, 1, 1) / 10)

    def forward(self, x):
        return x * self.gain
"""

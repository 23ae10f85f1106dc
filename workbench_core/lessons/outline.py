"""A model as a short list of layers that fits one screen, and where two such lists differ."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from workbench_core.spec.experiment.boxes import Box, by_key, drawn_boxes
from workbench_core.spec.experiment.changes import describe_value
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import INPUT, walk
from workbench_core.spec.protocol.models import ModelReport

MOST_ROWS = 18
_DEEPEST = 3
_ARGUMENT = re.compile(r"(\w+)=(\([^)]*\)|[^,]+)")


@dataclass(frozen=True)
class Layer:
    """One row of an outline: a model's input, a layer, a closed block, or layers left out."""

    title: str
    family: str
    shape: tuple[int, ...] = ()
    """The shape of its output for one sample, if that is known."""
    reads: tuple[int, ...] = ()
    """The rows whose outputs it takes."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    left_out: int = 0
    """How many layers this row stands for, where there is no room for them."""
    differs: bool = False
    """Whether the other arm has no such layer here."""
    difference: str = ""
    """The arguments in which it differs from the other arm's layer of the same kind."""


@dataclass(frozen=True)
class Repeat:
    """The rows from `first` to `last` run `times` times, each time with weights of their own."""

    first: int
    last: int
    times: int
    differs: bool = False


@dataclass(frozen=True)
class Outline:
    """All the models of one arm, one below the other."""

    layers: tuple[Layer, ...]
    repeats: tuple[Repeat, ...]
    parameters: int


def outline_of(experiment: Experiment, reports: Mapping[str, ModelReport]) -> Outline:
    """The models share the rows equally."""
    count = len(experiment.models)
    most_rows = max(MOST_ROWS // count, 3)
    layers: list[Layer] = []
    repeats: list[Repeat] = []
    parameters = 0
    for name, spec in experiment.models.items():
        model = _model_outline(name if count > 1 else "", spec, reports[name], most_rows)
        start = len(layers)
        for layer in model.layers:
            layers.append(replace(layer, reads=tuple(start + row for row in layer.reads)))
        for repeat in model.repeats:
            repeats.append(replace(repeat, first=start + repeat.first, last=start + repeat.last))
        parameters += model.parameters
    return Outline(tuple(layers), tuple(repeats), parameters)


def _model_outline(name: str, spec: ModelSpec, report: ModelReport, most_rows: int) -> Outline:
    """Opens as many levels of blocks as there is room for."""
    boxes = _boxes(spec, report)
    parameters = report.box.parameters if report.box else sum(box.parameters for box in boxes)
    for depth in range(_DEEPEST, -1, -1):
        rows = _Rows(name, boxes, _arguments(spec), depth)
        outline = Outline(tuple(rows.layers), tuple(rows.repeats), parameters)
        if len(outline.layers) <= most_rows:
            return outline
    return _without_middle(outline, most_rows)


def compared(first: Outline, second: Outline) -> tuple[Outline, Outline]:
    """Both outlines, each with the layers and repeats marked that the other lacks."""
    return _marked(first, second), _marked(second, first)


def _boxes(spec: ModelSpec, report: ModelReport) -> list[Box]:
    if report.box is not None:
        return report.box.children
    boxes = drawn_boxes(spec.nodes)
    for key, box in by_key(boxes).items():
        if figures := report.figures.get(key):
            box.shape = list(figures.shape)
            box.parameters = figures.parameters
    return boxes


def _arguments(spec: ModelSpec) -> dict[str, dict[str, str]]:
    """The arguments of a drawn graph's nodes, by the key of each node."""
    return {
        key: {name: describe_value(value) for name, value in node.argument_table().items()}
        for key, node in walk(spec.nodes)
    }


class _Rows:
    """Lists boxes in their order, and turns the keys that each reads into row numbers."""

    def __init__(
        self, name: str, boxes: list[Box], arguments: Mapping[str, Mapping[str, str]], depth: int
    ) -> None:
        shape = next((box.shape for box in boxes if box.family == INPUT), None)
        self.layers = [Layer(name, INPUT, tuple(shape or ()))]
        self.repeats: list[Repeat] = []
        self._row_of: dict[str, int] = {}
        self._arguments = arguments
        self._add_boxes(boxes, 0, depth)

    def _add_boxes(self, boxes: list[Box], input_row: int, depth: int) -> None:
        for box in boxes:
            if box.family == INPUT:
                self._row_of[box.key] = input_row
                continue
            first = len(self.layers)
            reads = tuple(self._row_of[key] for key in box.inputs if key in self._row_of)
            if depth > 0 and any(child.family != INPUT for child in box.children):
                self._add_boxes(box.children, reads[0] if reads else first - 1, depth - 1)
            else:
                self.layers.append(self._layer(box, reads))
            last = self._row_of[box.key] = len(self.layers) - 1
            if box.repeat > 1:
                self.repeats.append(Repeat(first, last, box.repeat))

    def _layer(self, box: Box, reads: tuple[int, ...]) -> Layer:
        arguments = dict(self._arguments.get(box.key) or _ARGUMENT.findall(box.detail))
        arguments.pop("repeat", None)
        # A block's own name, such as "layer3", says more than "Sequential" does.
        title = (box.layer or box.title or box.kind) if box.children else box.kind
        return Layer(title, box.family, tuple(box.shape or ()), reads, arguments)


def _without_middle(outline: Outline, most_rows: int) -> Outline:
    layers = outline.layers
    head = most_rows // 2
    tail = len(layers) - (most_rows - head - 1)

    def moved(row: int) -> int:
        return row if row < head else max(row - tail + head + 1, head)

    kept = [
        *layers[:head],
        Layer("", "", reads=(head - 1,), left_out=tail - head),
        *(replace(each, reads=tuple(map(moved, each.reads))) for each in layers[tail:]),
    ]
    repeats = [
        replace(each, first=moved(each.first), last=moved(each.last))
        for each in outline.repeats
        if not head <= each.first < tail
    ]
    return Outline(tuple(kept), tuple(repeats), outline.parameters)


def _twins(own: Outline, other: Outline) -> dict[int, int]:
    """The other's row for each row that has one: equal layers first, then those of one kind."""
    exact = [
        [(layer.title, *layer.arguments.items()) for layer in outline.layers]
        for outline in (own, other)
    ]
    twin_of: dict[int, int] = {}
    matcher = difflib.SequenceMatcher(None, exact[0], exact[1], autojunk=False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        kinds = [layer.title for layer in own.layers[start:end]]
        other_kinds = [layer.title for layer in other.layers[other_start:other_end]]
        for block in difflib.SequenceMatcher(None, kinds, other_kinds).get_matching_blocks():
            for offset in range(block.size):
                twin_of[start + block.a + offset] = other_start + block.b + offset
    return twin_of


def _marked(own: Outline, other: Outline) -> Outline:
    twin_of = _twins(own, other)
    layers = []
    for row, layer in enumerate(own.layers):
        if row not in twin_of:
            layers.append(replace(layer, differs=True))
            continue
        twin = other.layers[twin_of[row]]
        changed = [
            f"{name}={value}"
            for name, value in layer.arguments.items()
            if twin.arguments.get(name) != value
        ]
        differs = layer.arguments != twin.arguments or layer.left_out != twin.left_out
        layers.append(replace(layer, differs=differs, difference=", ".join(changed)))
    times_at = {(each.first, each.times) for each in other.repeats}
    repeats = [
        replace(each, differs=(twin_of.get(each.first), each.times) not in times_at)
        for each in own.repeats
    ]
    return Outline(tuple(layers), tuple(repeats), own.parameters)

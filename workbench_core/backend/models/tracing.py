"""Turns an imported model into boxes to draw: by torch.fx, or else as its tree of modules."""

import inspect
import re
from collections import Counter
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, fx, nn
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from workbench_core.backend.models.adapters import forward_arguments
from workbench_core.backend.models.blank_pass import Sample, ZerosAsIds, blank_inputs
from workbench_core.errors import first_line
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.nodes import INPUT

_BATCH_SIZE = 2
_FAMILY_PATTERNS = {
    "norm": "norm|dropout|drop_?path|stochastic",
    "sequence": "attention|gru|lstm|rnn|embedding",
    "weights": "conv|linear",
    "activation": "elu|silu|tanh|sigmoid|softmax|swish|mish",
    "pool": "pool|upsample|interpolate|mean",
    "merge": "^i?(add|mul|sub|truediv)|cat|matmul",
}
"""A module or a function is coloured as the first family whose pattern is found in its name."""


def boxes_of(model: nn.Module, sample: Sample) -> tuple[Box, str | None]:
    """One box that holds the whole model, and the reason if the model could not be traced."""
    model.eval()
    tracing_error = None
    try:
        with torch.no_grad():
            builder = _BoxBuilder(model)
            with ZerosAsIds():
                builder.run(*_positional_arguments(model, sample))
        root = builder.root
    except Exception as error:  # Tracing runs the model's own code, which may raise anything.
        root = _module_tree(model, sample)
        tracing_error = first_line(error)
    root.add_up_costs()
    return root, tracing_error


def _positional_arguments(model: nn.Module, sample: Sample) -> tuple[object, ...]:
    """A trace takes a value for each parameter of `forward`, in order, and runs no hook."""
    args, kwargs = forward_arguments(model, blank_inputs(sample, _BATCH_SIZE))
    bound = inspect.signature(model.forward).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.args


class _BoxBuilder(fx.Interpreter):
    """Runs a model's trace, and makes a box for each operation that depends on the input.

    Each call of a module that fx traced into becomes a box around the operations inside it.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__(fx.symbolic_trace(model))
        self.root = Box("", "model", "special")
        self._model = model
        self._nestings: dict[fx.Node, list[Box]] = {}
        """For each operation that has a box: the boxes from the outermost down to its own."""
        self._module_boxes: dict[str, Box] = {}
        """The box around each module call, by fx's name for that call."""
        self._key_counts: Counter[str] = Counter()
        self._counted_parameters: set[nn.Parameter] = set()

    def run_node(self, node: fx.Node) -> object:
        with FlopCounterMode(display=False) as counter:
            output = super().run_node(node)
        sources = [source for source in node.all_input_nodes if source in self._nestings]
        if node.op == "placeholder" and _tensors_in(output):
            self._nestings[node] = [_input_box(self.root, output)]
        elif sources and _tensors_in(output) and node.op != "output":
            nesting = self._enclosing_boxes(node)
            own_box = self._operation_box(node, parent=nesting[-1] if nesting else self.root)
            own_box.flops = counter.get_total_flops() // _BATCH_SIZE
            nesting.append(own_box)
            self._nestings[node] = nesting
            for box in nesting:
                _record_output(box, output)
            for source in sources:
                _connect(self._nestings[source], nesting, self.env[source])
        return output

    def _enclosing_boxes(self, node: fx.Node) -> list[Box]:
        """The boxes of the module calls around an operation, from the outermost inwards."""
        calls = list(node.meta.get("nn_module_stack", {}).items())
        if node.op == "call_module":
            calls = calls[:-1]  # The last is the operation itself.
        boxes = []
        parent = self.root
        for call, (path, _) in calls:
            if call not in self._module_boxes:
                box = self._add_box(parent, type(self._model.get_submodule(path)).__name__, path)
                box.family = "special"
                self._module_boxes[call] = box
            parent = self._module_boxes[call]
            boxes.append(parent)
        return boxes

    def _operation_box(self, node: fx.Node, parent: Box) -> Box:
        if node.op == "call_module":
            module = self._model.get_submodule(str(node.target))
            box = self._add_box(parent, type(module).__name__, str(node.target))
            box.detail = module.extra_repr()
        else:
            function = getattr(node.target, "__name__", str(node.target)).strip("_")
            box = self._add_box(parent, function, None)
        # A shared parameter counts only where it is first used.
        uncounted = self._parameters_used_by(node) - self._counted_parameters
        box.parameters = sum(parameter.numel() for parameter in uncounted)
        self._counted_parameters |= uncounted
        return box

    def _parameters_used_by(self, node: fx.Node) -> set[nn.Parameter]:
        """Includes those that reach it through operations with no box, as a class token does."""
        if node.op == "get_attr":
            value = self.fetch_attr(str(node.target))
            return {value} if isinstance(value, nn.Parameter) else set()
        parameters: set[nn.Parameter] = set()
        if node.op == "call_module":
            parameters.update(self._model.get_submodule(str(node.target)).parameters())
        for source in node.all_input_nodes:
            if source not in self._nestings:
                parameters |= self._parameters_used_by(source)
        return parameters

    def _add_box(self, parent: Box, kind: str, path: str | None) -> Box:
        """`path` is the module's, or None for a function. A repeated key gets `@2`, `@3`..."""
        title = path.removeprefix(f"{parent.layer}.") if path else kind
        key = _child_key(parent, title.replace(".", "/"))
        self._key_counts[key] += 1
        if self._key_counts[key] > 1 or title == INPUT:
            key = f"{key}@{self._key_counts[key]}"
        box = Box(key, kind, _family_of(kind), title=title, layer=path)
        parent.children.append(box)
        return box


def _connect(source: list[Box], target: list[Box], value: object) -> None:
    """Draws the edge between two nestings of boxes.

    Edges join only siblings, so this one goes on from the input of each box that it enters.
    """
    depth = 0
    while source[depth] is target[depth]:
        depth += 1
    origin = source[depth]
    for box in target[depth:]:
        if origin.key not in box.inputs:
            box.inputs.append(origin.key)
        if box is not target[-1]:
            origin = _input_box(box, value)


def _input_box(parent: Box, value: object) -> Box:
    """The marker of the input inside `parent`, which is added when it is first needed."""
    key = _child_key(parent, INPUT)
    if not parent.children or parent.children[0].key != key:
        parent.children.insert(0, Box(key, kind="", family=INPUT, title=INPUT))
        _record_output(parent.children[0], value)
    return parent.children[0]


def _module_tree(model: nn.Module, sample: Sample) -> Box:
    """A box for each module, with no edges, but with the shapes and costs of a real pass."""
    boxes = {"": Box("", "model", "special")}
    for path, module in list(model.named_modules())[1:]:
        parent, _, name = path.rpartition(".")
        kind = type(module).__name__
        family = "special" if list(module.children()) else _family_of(kind)
        box = Box(path, kind, family, title=name, layer=path, detail=module.extra_repr())
        box.parameters = sum(parameter.numel() for parameter in module.parameters(recurse=False))
        boxes[path] = box
        boxes[parent].children.append(box)

    def before_call(box: Box, module: nn.Module, inputs: object) -> None:
        box.flops -= counter.get_total_flops() // _BATCH_SIZE

    def after_call(box: Box, module: nn.Module, inputs: object, output: object) -> None:
        box.flops += counter.get_total_flops() // _BATCH_SIZE
        _record_output(box, output)

    with torch.no_grad(), ExitStack() as hooks, FlopCounterMode(display=False) as counter:
        for path, box in boxes.items():
            module = model.get_submodule(path)
            hooks.enter_context(module.register_forward_pre_hook(partial(before_call, box)))
            hooks.enter_context(module.register_forward_hook(partial(after_call, box)))
        with ZerosAsIds():
            model(blank_inputs(sample, _BATCH_SIZE))
    for box in boxes.values():
        if box.children:
            box.flops = 0  # Adding up the costs would count its children's FLOPs twice.
    return boxes[""]


def _child_key(parent: Box, name: str) -> str:
    return f"{parent.key}.{name}" if parent.key else name


def _family_of(kind: str) -> str:
    for family, pattern in _FAMILY_PATTERNS.items():
        if re.search(pattern, kind.lower()):
            return family
    return "shape"


def _tensors_in(value: object) -> list[Tensor]:
    return [each for each in tree_leaves(value) if isinstance(each, Tensor)]


def _record_output(box: Box, output: object) -> None:
    tensors = _tensors_in(output)
    if tensors:
        box.shape = list(tensors[0].shape[1:])
        box.bytes = sum(tensor.nbytes for tensor in tensors) // _BATCH_SIZE

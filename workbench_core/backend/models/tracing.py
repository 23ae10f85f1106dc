"""Turns an imported model into boxes to draw: by torch.fx, or else as its tree of modules."""

import re
from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils.flop_counter import FlopCounterMode

from workbench_core.backend.models.layer_context import Shape
from workbench_core.errors import first_line
from workbench_core.spec.experiment.boxes import Box
from workbench_core.spec.experiment.nodes import INPUT

_FAMILIES = {
    "norm": "norm|dropout|drop_?path|stochastic",
    "sequence": "attention|gru|lstm|rnn|embedding",
    "weights": "conv|linear",
    "activation": "elu|silu|tanh|sigmoid|softmax|swish|mish",
    "pool": "pool|upsample|interpolate|mean",
    "merge": "^i?(add|mul|sub|truediv)|cat|matmul",
}


def trace(model: nn.Module) -> fx.GraphModule:
    return fx.symbolic_trace(model)


def boxes_of(model: nn.Module, shape: Shape) -> tuple[Box, str | None]:
    """The model as a box of boxes, and why it could not be traced, if it could not."""
    model.eval()
    root = Box("", "model", "special")
    try:
        with torch.no_grad():
            _Survey(trace(model), model, root).run(torch.zeros(2, *shape))
        root.add_up_costs()
        return root, None
    except Exception as error:  # Tracing runs the model's own code, which may raise anything.
        root = _tree(model, shape)
        root.add_up_costs()
        return root, first_line(error)


def _family(kind: str) -> str:
    return next(
        (name for name, words in _FAMILIES.items() if re.search(words, kind.lower())), "shape"
    )


def _tensors(value: Any) -> list[Tensor]:
    values = value if isinstance(value, tuple | list) else [value]
    return [each for each in values if isinstance(each, Tensor)]


def _fill(box: Box, output: Any) -> None:
    if tensors := _tensors(output):
        box.shape, box.bytes = list(tensors[0].shape[1:]), sum(each.nbytes for each in tensors) // 2


class _Survey(fx.Interpreter):
    """Runs the trace, and files each operation on the input under the modules around it."""

    def __init__(self, traced: fx.GraphModule, model: nn.Module, root: Box) -> None:
        super().__init__(traced)
        self._model, self._root = model, root
        self._paths: dict[fx.Node, list[Box]] = {}
        """For each operation that has a box: the boxes from the outermost down to its own."""
        self._groups: dict[str, Box] = {}
        self._taken: Counter[str] = Counter()
        self._counted: set[nn.Parameter] = set()

    def run_node(self, node: fx.Node) -> Any:
        with FlopCounterMode(display=False) as counter:
            output = super().run_node(node)
        sources = [source for source in node.all_input_nodes if source in self._paths]
        if node.op == "placeholder" and not self._paths:
            self._paths[node] = [self._entrance(self._root, output)]
        elif sources and _tensors(output) and node.op != "output":
            path = self._paths[node] = self._file(node)
            path[-1].flops = counter.get_total_flops() // 2
            for box in path:
                _fill(box, output)
            for source in sources:
                self._wire(self._paths[source], path, self.env[source])
        return output

    def _file(self, node: fx.Node) -> list[Box]:
        stack = list(node.meta.get("nn_module_stack", {}).items())
        path, parent = [], self._root
        for call, (layer, _) in stack[: -1 if node.op == "call_module" else None]:
            if call not in self._groups:
                self._groups[call] = self._add(
                    parent, type(self._model.get_submodule(layer)).__name__, layer
                )
                self._groups[call].family = "special"
            path.append(parent := self._groups[call])
        weights = self._weights_behind(node)
        if node.op == "call_module":
            module = self._model.get_submodule(str(node.target))
            box = self._add(parent, type(module).__name__, str(node.target))
            box.detail = module.extra_repr()
        else:
            box = self._add(
                parent, getattr(node.target, "__name__", str(node.target)).strip("_"), None
            )
        fresh = {each for each in weights if isinstance(each, nn.Parameter)} - self._counted
        box.parameters = sum(each.numel() for each in fresh)
        self._counted |= fresh
        return [*path, box]

    def _weights_behind(self, node: fx.Node) -> list[Any]:
        """Also those that reach it through operations with no box, as a class token does."""
        if node.op == "get_attr":
            return [self.fetch_attr(str(node.target))]
        own = (
            self._model.get_submodule(str(node.target)).parameters()
            if node.op == "call_module"
            else ()
        )
        unboxed = (source for source in node.all_input_nodes if source not in self._paths)
        return [*own, *(each for source in unboxed for each in self._weights_behind(source))]

    def _add(self, parent: Box, kind: str, layer: str | None) -> Box:
        title = layer.removeprefix(f"{parent.layer}.") if layer else kind
        self._taken[key := f"{parent.key}.{title.replace('.', '/')}".lstrip(".")] += 1
        again = f"@{self._taken[key]}" * (self._taken[key] > 1 or title == INPUT)
        parent.children.append(Box(key + again, kind, _family(kind), title=title, layer=layer))
        return parent.children[-1]

    def _entrance(self, group: Box, value: Any) -> Box:
        key = f"{group.key}.{INPUT}".lstrip(".")
        if not group.children or group.children[0].key != key:
            group.children.insert(0, Box(key, "", INPUT, title=INPUT))
            _fill(group.children[0], value)
        return group.children[0]

    def _wire(self, source: list[Box], target: list[Box], value: Any) -> None:
        """An edge runs between siblings, and on from the entrance of each box that it enters."""
        depth = next(i for i, (a, b) in enumerate(zip(source, target, strict=False)) if a is not b)
        origin = source[depth]
        for box in target[depth:]:
            if origin.key not in box.inputs:
                box.inputs.append(origin.key)
            if box is not target[-1]:
                origin = self._entrance(box, value)


def _tree(model: nn.Module, shape: Shape) -> Box:
    """With no edges, but with the shapes and costs that a real pass shows."""
    boxes = {"": Box("", "model", "special")}
    for path, module in list(model.named_modules())[1:]:
        parent, _, name = path.rpartition(".")
        kind = type(module).__name__
        family = "special" if list(module.children()) else _family(kind)
        boxes[path] = Box(path, kind, family, title=name, layer=path, detail=module.extra_repr())
        boxes[path].parameters = sum(p.numel() for p in module.parameters(recurse=False))
        boxes[parent].children.append(boxes[path])

    def before(box: Box, module: nn.Module, inputs: Any) -> None:
        box.flops -= counter.get_total_flops() // 2

    def after(box: Box, module: nn.Module, inputs: Any, output: Any) -> None:
        box.flops += counter.get_total_flops() // 2
        _fill(box, output)

    with torch.no_grad(), ExitStack() as hooks, FlopCounterMode(display=False) as counter:
        for path, box in boxes.items():
            hooks.enter_context(
                model.get_submodule(path).register_forward_pre_hook(partial(before, box))
            )
            hooks.enter_context(
                model.get_submodule(path).register_forward_hook(partial(after, box))
            )
        model(torch.zeros(2, *shape))
    for box in boxes.values():
        box.flops *= not box.children
    return boxes[""]

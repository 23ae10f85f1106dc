"""Finds the residual branches of a model: the `f` of each `x + f(x)`."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from workbench_core.backend.models.data_flow import DataFlow, Operation

DROP_RATE_ATTRIBUTES = {"StochasticDepth": "p", "DropPath": "drop_prob"}
"""torchvision's and timm's layers for stochastic depth, with the attributes for their rates."""

_MOST_LAYERS_IN_A_SHORTCUT = 1
"""A shortcut is the identity, or one projection to the branch's shape."""
_PASS_SCALE_ON = frozenset({
    "identity", "dropout", "dropout1d", "dropout2d", "droppath", "stochasticdepth", "mul",
    "permute", "transpose", "view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze",
    "contiguous", "clone", "to", "getitem", "roll", "leakyrelu",
})  # fmt: skip
"""Scaling an input of one of these scales its output alike, and their slope at 0 is not 0."""
_FLAT_AT_ZERO = frozenset({"relu"})
_SMOOTH_AT_ZERO = frozenset({"gelu", "silu", "elu", "tanh", "mish", "hardswish", "prelu"})


@dataclass(frozen=True)
class Branch:
    """One residual branch."""

    end: Operation
    """The operation whose output is added to the shortcut."""
    operations: frozenset[Operation]
    flow: DataFlow

    def module_to_scale(self) -> tuple[str, Operation] | None:
        """The path and the operation of a module whose output scales the whole branch."""
        for operation in self._back_from(self.end, _PASS_SCALE_ON | _FLAT_AT_ZERO):
            if len(operation.readers) == 1 and (path := self._own_path(operation)):
                return path, operation
        return None

    def layer_to_zero(self) -> str | None:
        """The path of the layer whose zeros silence the branch, and still get a gradient."""
        for operation in self._back_from(self.end, _PASS_SCALE_ON | _SMOOTH_AT_ZERO, shared=True):
            layer = operation.layer
            if layer is None or self.flow.calls[operation.returned_by[0]] > 1:
                continue
            if isinstance(layer, nn.MultiheadAttention):
                return f"{operation.returned_by[0]}.out_proj"
            if _can_start_at_zero(layer):
                return operation.returned_by[0]
        return None

    def _back_from(
        self, operation: Operation, through: frozenset[str], shared: bool = False
    ) -> Iterator[Operation]:
        """The operation, and those of the branch that reach it through only those kinds.

        With `shared`, it also goes on to operations that something else in the branch reads.
        """
        yield operation
        if operation.kind.lower().replace("_", "") in through:
            for source in operation.inputs:
                if source in self.operations and (shared or len(source.readers) == 1):
                    yield from self._back_from(source, through, shared)

    def _own_path(self, operation: Operation) -> str | None:
        """A module that returns the operation's output, and is called for nothing else."""
        if operation.kind in DROP_RATE_ATTRIBUTES:  # A block may use one for both its branches.
            return operation.returned_by[0]
        return next((path for path in operation.returned_by if self.flow.calls[path] == 1), None)


def residual_branches(flow: DataFlow) -> list[Branch]:
    """The branches in the order in which they run. Of nested ones, only the innermost count."""
    # Bit i of an operation's lineage says that it is, or depends on, the operation at position i.
    lineages: dict[Operation, int] = {}
    branches: list[Branch] = []
    for operation in flow.operations:
        lineages[operation] = 1 << operation.position
        for source in operation.inputs:
            lineages[operation] |= lineages[source]
        if operation.kind == "add" and not _is_partial_sum(operation):
            for branch in _branches_of_sum(operation, flow, lineages):
                if not any(earlier.end in branch.operations for earlier in branches):
                    branches.append(branch)
    return branches


def _is_partial_sum(operation: Operation) -> bool:
    """Such as the `a + b` of `a + b + c`."""
    return operation.kind == "add" and [reader.kind for reader in operation.readers] == ["add"]


def _terms_of(total: Operation) -> Iterator[Operation]:
    for source in total.inputs:
        if _is_partial_sum(source):
            yield from _terms_of(source)
        else:
            yield source


def _branches_of_sum(
    total: Operation, flow: DataFlow, lineages: dict[Operation, int]
) -> Iterator[Branch]:
    terms = list(_terms_of(total))
    common = lineages[total]
    for term in terms:
        common &= lineages[term]
    if len(terms) < 2 or not common:
        return
    fork = common.bit_length() - 1  # The last operation that all of the terms depend on.
    after_fork = [
        each for each in flow.operations[fork + 1 : total.position] if lineages[each] >> fork & 1
    ]
    paths = {
        term: [each for each in after_fork if lineages[term] >> each.position & 1] for term in terms
    }
    depths = {term: sum(map(_has_weights, path)) for term, path in paths.items()}
    shortcut_depth = min(depths.values())
    if shortcut_depth > _MOST_LAYERS_IN_A_SHORTCUT:
        return
    for term, path in paths.items():
        # In a feature pyramid, the deeper term of a sum is also read elsewhere.
        readers = [reader for each in path for reader in each.readers]
        only_feeds_sum = all(lineages[total] >> reader.position & 1 for reader in readers)
        if depths[term] > shortcut_depth and only_feeds_sum:
            yield Branch(term, frozenset(path), flow)


def _has_weights(operation: Operation) -> bool:
    """Whether it applies a matrix or a kernel. Biases and the scales of norms do not count."""
    if operation.layer is None:
        return operation.kind in ("linear", "conv1d", "conv2d", "conv3d")
    return any(parameter.ndim > 1 for parameter in operation.layer.parameters())


def _can_start_at_zero(layer: nn.Module) -> bool:
    name = type(layer).__name__
    parameters = dict(layer.named_parameters(recurse=False))
    if not parameters or not all(each.requires_grad for each in parameters.values()):
        return False
    if any(isinstance(child, nn.ReLU | nn.ReLU6) for child in layer.children()):
        return False  # timm's norms may hold their activation.
    if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd):
        # Weights that are normalised or standardised before use would be divided by 0.
        return "weight" in parameters and "Std" not in name
    return "Norm" in name or "LayerScale" in name

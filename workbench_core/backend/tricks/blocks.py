"""Divides a model into the blocks that activation checkpointing recomputes."""

import math
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from torch import nn

from workbench_core.backend.models.module import GraphModule
from workbench_core.spec.experiment.layer_names import covers, matching

Block = list[str]
"""The dotted paths of modules that are recomputed together. Each one feeds the next."""

_NEVER_CALLED = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)


def full_name(model_name: str, path: str) -> str:
    """A module's name as options spell it. Only a task with several models names the model."""
    return path if model_name == "main" else f"{model_name}.{path}"


def named_blocks(
    models: Mapping[str, nn.Module], patterns: Iterable[str], key: str
) -> dict[str, list[Block]]:
    """The blocks that the patterns select in each model. An error points to the option `key`."""
    locations: dict[str, tuple[str, str]] = {}
    for model_name, model in models.items():
        for path, module in model.named_modules():
            if path and not isinstance(module, _NEVER_CALLED):
                locations[full_name(model_name, path)] = (model_name, path)

    chosen: set[str] = set()
    for pattern in patterns:
        covered = matching(pattern, locations, key, "block")
        exact = [name for name in covered if fnmatchcase(name, pattern)]
        chosen.update(exact or covered)  # A ModuleList has no exact match, only its members.

    outermost: dict[str, list[str]] = {model_name: [] for model_name in models}
    for name, (model_name, path) in locations.items():
        if name in chosen and not any(other != name and covers(other, name) for other in chosen):
            outermost[model_name].append(path)
    return {name: _join_consecutive(paths, models[name]) for name, paths in outermost.items()}


def automatic_blocks(module: nn.Module, prefix: str = "") -> list[Block]:
    """The module's own blocks, such as residual ones, and groups of the single layers between."""
    blocks: list[Block] = []
    for chain in _chains(module):
        stages: list[list[str]] = []  # Each is a layer with weights, and those without after it.
        for name in chain:
            path = f"{prefix}{name}"
            child = module._modules[name]
            if child is not None and not _is_composite(child):
                if _has_weights(child):
                    stages.append([path])
                elif stages:
                    stages[-1].append(path)
                continue
            blocks += _group_stages(stages)
            stages = []
            if child is not None:
                blocks += _blocks_of_composite(child, path)
        blocks += _group_stages(stages)
    return blocks


def _blocks_of_composite(module: nn.Module, path: str) -> list[Block]:
    if isinstance(module, (nn.Sequential, *_NEVER_CALLED)) or _holds_a_stack(module):
        return automatic_blocks(module, f"{path}.")
    if isinstance(module, nn.MultiheadAttention):
        return []
    return [[path]]


def _group_stages(stages: list[list[str]]) -> Iterator[Block]:
    """Join stages into blocks. Memory is lowest when their size grows with the square root."""
    size = max(round(math.sqrt(len(stages) / 2)), 1)
    for start in range(0, len(stages), size):
        block = [path for stage in stages[start : start + size] for path in stage]
        if len(block) > 1:  # A single layer keeps only its input anyway.
            yield block


def _join_consecutive(paths: list[str], model: nn.Module) -> list[Block]:
    """Make one block of single layers that feed one another. Alone, each would save nothing."""
    blocks: list[Block] = []
    for path in paths:
        is_single_layer = not list(model.get_submodule(path).children())
        if is_single_layer and blocks and blocks[-1][-1] == _predecessor(path, model):
            blocks[-1].append(path)
        else:
            blocks.append([path])
    return blocks


def _predecessor(path: str, model: nn.Module) -> str | None:
    """The path of the sibling that feeds this module and nothing else, if there is one."""
    parent, dot, name = path.rpartition(".")
    for chain in _chains(model.get_submodule(parent)):
        if name in chain[1:]:
            return f"{parent}{dot}{chain[chain.index(name) - 1]}"
    return None


def _chains(module: nn.Module) -> list[list[str]]:
    """The names of its children, in sequences where each feeds the next and nothing else."""
    if isinstance(module, GraphModule):
        return module.chains()
    names = list(module._modules)
    if type(module).forward is nn.Sequential.forward:
        return [names]
    return [[name] for name in names]


def _has_weights(module: nn.Module) -> bool:
    """Whether it has a weight matrix or a kernel. Biases and the scales of norms do not count."""
    return any(parameter.ndim > 1 for parameter in module.parameters())


def _is_composite(module: nn.Module) -> bool:
    return any(_has_weights(child) for child in module.children())


def _holds_a_stack(module: nn.Module) -> bool:
    """Whether it has a list of several blocks at any depth, as a transformer does."""
    for child in module.modules():
        is_list = isinstance(child, nn.Sequential | nn.ModuleList)
        members = list(child._modules.values())
        if is_list and len(members) > 1 and all(map(_has_children, members)):
            return True
    return False


def _has_children(module: nn.Module | None) -> bool:
    return module is not None and bool(list(module.children()))

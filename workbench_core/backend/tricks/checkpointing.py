"""Activation checkpointing: chooses the blocks, and measures the bytes that it saves."""

import math
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.models.module import GraphModule
from workbench_core.backend.tricks.base import Code, Trick, source_of
from workbench_core.backend.tricks.dry_run import try_out
from workbench_core.backend.tricks.first_outputs import activation_bytes
from workbench_core.backend.tricks.recompute import Recomputed, with_checkpoints
from workbench_core.errors import first_line
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.layer_names import covers, matching

_NEVER_CALLED = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)


class Checkpointing(Trick[declared.Checkpointing]):
    @cached_property
    def blocks(self) -> dict[str, list[list[str]]]:
        models = self.train_state.models
        if self.options.blocks == "auto":
            return {name: list(_own_blocks(model, "")) for name, model in models.items()}
        paths = {
            path if name == "main" else f"{name}.{path}": (name, path)
            for name, model in models.items()
            for path, module in model.named_modules()
            if path and not isinstance(module, _NEVER_CALLED)
        }
        chosen: list[str] = []
        for pattern in self.options.blocks:
            inside = matching(pattern, paths, f"{self.key}.blocks", "block")
            chosen += [path for path in inside if fnmatchcase(path, pattern)] or inside
        outermost = [
            p for p in paths if p in chosen and not any(c != p and covers(c, p) for c in chosen)
        ]
        return {
            name: _joined([paths[p][1] for p in outermost if paths[p][0] == name], model)
            for name, model in models.items()
        }

    def unsupported_reason(self) -> str | None:
        if not any(self.blocks.values()):
            return "The model has no block or run of layers to recompute. Name some under 'blocks'."
        for name, model in (
            self.train_state.models.items()
            if self.entry.name in self.task.experiment.tricks
            else ()
        ):
            try:
                try_out(with_checkpoints(model, self.blocks[name]), self.task.example(name))
            except Exception as error:  # The model's own code may raise anything.
                return (
                    f"The model fails with these blocks wrapped ({first_line(error)}). Name others."
                )
        return None

    def layers_chosen(self) -> list[str]:
        return [
            path if name == "main" else f"{name}.{path}"
            for name, blocks in self.blocks.items()
            for block in blocks
            for path in block
        ]

    def code(self) -> Code:
        blocks = next(iter(self.blocks.values()))
        return {
            "helpers": source_of(Recomputed, with_checkpoints),
            "wrap": f"net = with_checkpoints(model, {blocks!r})",
        }

    def apply(self) -> None:
        models = self.train_state.models.items()
        self.train_state.eager = {
            name: with_checkpoints(model, self.blocks[name]) for name, model in models
        }
        self.train_state.forward |= self.train_state.eager

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        kept = [
            activation_bytes(self.train_state, m, batches[0])
            for m in (self.train_state.models, self.train_state.eager)
        ]
        self.prove(
            kept[1] < kept[0],
            "These blocks keep nothing but their inputs anyway. Choose larger ones.",
            blocks=sum(map(len, self.blocks.values())),
            activation_bytes_without=kept[0],
            activation_bytes=kept[1],
            bytes_saved=kept[0] - kept[1],
        )


def _has_weights(module: nn.Module) -> bool:
    return any(parameter.ndim > 1 for parameter in module.parameters())


def _chains(module: nn.Module) -> list[list[str]]:
    """Runs of children in which each feeds the next and nothing else."""
    if isinstance(module, GraphModule):
        return module.chains()
    names = list(module._modules)
    return [names] if type(module).forward is nn.Sequential.forward else [[name] for name in names]


def _own_blocks(module: nn.Module, prefix: str) -> Iterator[list[str]]:
    """Each block of the model; of loose layers in a row, about as many runs as each is long."""
    for chain in _chains(module):
        units: list[list[str]] = []
        for name in [*chain, None]:
            child = module._modules[name] if name else None
            nested = child is not None and sum(map(_has_weights, child.children())) > 0
            if child is not None and not nested:
                if _has_weights(child):
                    units.append([])
                if units:
                    units[-1].append(f"{prefix}{name}")
                continue
            size = max(round(math.sqrt(len(units) / 2)), 1)
            runs = (sum(units[i : i + size], []) for i in range(0, len(units), size))  # noqa: RUF017
            yield from (run for run in runs if run[1:])
            units = []
            if isinstance(child, (nn.Sequential, *_NEVER_CALLED)) or (
                child and _holds_stack(child)
            ):
                yield from _own_blocks(child, f"{prefix}{name}.")
            elif child is not None and not isinstance(child, nn.MultiheadAttention):
                yield [f"{prefix}{name}"]


def _holds_stack(module: nn.Module) -> bool:
    """Such as an encoder, whose layers are the blocks."""
    stacks = (
        child for child in module.children() if isinstance(child, nn.Sequential | nn.ModuleList)
    )
    return any(len(stack) > 1 and all(list(each.children()) for each in stack) for stack in stacks)


def _joined(paths: list[str], model: nn.Module) -> list[list[str]]:
    """Single layers that feed one another become one block: alone, each would save nothing."""
    blocks: list[list[str]] = []
    for path in paths:
        parent, _, name = path.rpartition(".")
        chain = next((c for c in _chains(model.get_submodule(parent)) if name in c), [name])
        before = (
            f"{parent}.{chain[chain.index(name) - 1]}".lstrip(".") if chain[0] != name else None
        )
        single = not list(model.get_submodule(path).children())
        if single and blocks and blocks[-1][-1] == before:
            blocks[-1].append(path)
        else:
            blocks.append([path])
    return blocks

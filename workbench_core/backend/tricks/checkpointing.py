"""Activation checkpointing. `recompute` does the wrapping, and `blocks` chooses what to wrap."""

from collections.abc import Sequence
from functools import cached_property

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.blocks import Block, automatic_blocks, full_name, named_blocks
from workbench_core.backend.tricks.dry_run import dry_run
from workbench_core.backend.tricks.layer_probes import activation_bytes
from workbench_core.backend.tricks.recompute import Recomputed, with_checkpoints
from workbench_core.errors import first_line
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet


class Checkpointing(Trick[trick_options.Checkpointing]):
    """Recomputes blocks in the backward pass instead of keeping their activations."""

    @cached_property
    def blocks(self) -> dict[str, list[Block]]:
        """The blocks to recompute, by the name of their model."""
        models = self.train_state.models
        if self.options.blocks == "auto":
            return {name: automatic_blocks(model) for name, model in models.items()}
        return named_blocks(models, self.options.blocks, f"{self.key}.blocks")

    def unsupported_reason(self) -> str | None:
        if not any(self.blocks.values()):
            return "The model has no block or run of layers to recompute. Name some under 'blocks'."
        if not self.is_on:
            return None  # The dry run is slow, so it waits until the trick is switched on.
        for name, model in self.train_state.models.items():
            try:
                dry_run(with_checkpoints(model, self.blocks[name]), self.task.example(name))
            except Exception as error:  # The model's own code may raise anything.
                problem = first_line(error)
                return f"The model fails with these blocks wrapped ({problem}). Name others."
        return None

    def layers_chosen(self) -> list[str]:
        names = []
        for model_name, blocks in self.blocks.items():
            for block in blocks:
                names += [full_name(model_name, path) for path in block]
        return names

    def code(self) -> Code:
        blocks = next(iter(self.blocks.values()))
        wrap = Snippet(
            f"net = with_checkpoints(model, {blocks!r})",
            helpers=(Recomputed, with_checkpoints),
            sets=("net",),
        )
        return {"wrap": wrap}

    def apply(self) -> None:
        self.train_state.eager = {
            name: with_checkpoints(model, self.blocks[name])
            for name, model in self.train_state.models.items()
        }
        self.train_state.forward |= self.train_state.eager

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self.evidence:
            return
        bytes_without = activation_bytes(self.train_state, self.train_state.models, batches[0])
        bytes_with = activation_bytes(self.train_state, self.train_state.eager, batches[0])
        self.prove(
            bytes_with < bytes_without,
            "These blocks keep nothing but their inputs anyway. Choose larger ones.",
            blocks=sum(len(blocks) for blocks in self.blocks.values()),
            activation_bytes_without=bytes_without,
            activation_bytes=bytes_with,
            bytes_saved=bytes_without - bytes_with,
        )

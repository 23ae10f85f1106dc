"""Scores models on a held-out split. Each rank takes a shard, and no sample counts twice."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from torch import nn

from workbench_core.backend.data.batch import Batch, MicroBatch
from workbench_core.backend.data.grouping import scoring_order
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.engine.validation import Shard, Validation
from workbench_core.backend.probes.eager_pass import evaluating, forked_rng
from workbench_core.backend.tasks.base import Task, ValidationOutput


def evaluate(
    setup: Setup, models: dict[str, nn.Module], samples: np.ndarray, is_final: bool = False
) -> Validation:
    """Runs the models on those samples, as the run's tricks have it. Every rank calls this.

    `is_final` says that training is over.
    """
    train_state, ranks = setup.train_state, setup.train_state.ranks
    models = {
        name: train_state.validation.for_scoring(model, is_final) for name, model in models.items()
    }

    def validation_step(batch: Batch) -> ValidationOutput:
        for hook in train_state.validation.on_batch:
            hook(batch)
        with train_state.no_grad(), train_state.autocast():
            return setup.task.validation_step(models, batch)

    train_state.update_validated_models()
    ranks.broadcast_buffers(models.values())
    own_samples = scoring_order(setup.dataset, np.array_split(samples, ranks.count)[ranks.rank])
    loader = setup.validation_loader
    with evaluating(models.values()), forked_rng(train_state.device):
        batches = loader.load(in_batches(own_samples, setup.batch_plan.batch_size))
        shards = _score(batches, validation_step)
    return Validation(setup.task, ranks.gather_lists(shards))


def evaluate_batches(
    task: Task, models: Mapping[str, nn.Module], batches: Iterable[MicroBatch]
) -> Validation:
    """Runs models outside a run. The caller sees to eval mode, and switches gradients off."""
    return Validation(task, _score(batches, lambda batch: task.validation_step(models, batch)))


def _score(
    batches: Iterable[MicroBatch], validation_step: Callable[[Batch], ValidationOutput]
) -> list[Shard]:
    """One shard, or none if no sample could be read."""
    samples = []
    outputs = []
    for batch in batches:
        if batch.size:
            samples.append(batch.samples)
            outputs.append(validation_step(batch.data))
    return [Shard.of(samples, outputs)] if outputs else []

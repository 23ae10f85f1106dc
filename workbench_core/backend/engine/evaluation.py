"""Scores models on a held-out split. Each rank takes a shard, and no sample counts twice."""

from collections.abc import Iterable

import numpy as np
from torch import nn

from workbench_core.backend.data.order import in_batches
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.eager_pass import evaluating, forked_rng
from workbench_core.backend.tasks.base import Tables, Tally, Task, ValidationOutput, add_tallies
from workbench_core.backend.training.ranks import Ranks


def evaluate(
    setup: Setup, models: dict[str, nn.Module], samples: np.ndarray
) -> tuple[dict[str, float], Tables]:
    """The models' scores on those samples, and the task's pictures of the result."""
    train_state, ranks = setup.train_state, setup.train_state.ranks
    ranks.broadcast_buffers(models.values())
    shard = np.array_split(samples, ranks.count)[ranks.rank]
    outputs = []
    with evaluating(models.values()), forked_rng(train_state.device):
        for batch in setup.loader.load(in_batches(shard, setup.batch_plan.batch_size)):
            if batch.size:
                with train_state.no_grad(), train_state.autocast():
                    outputs.append(setup.task.validation_step(models, batch.data))
    return combine_outputs(setup.task, outputs, ranks)


def combine_outputs(
    task: Task, outputs: Iterable[ValidationOutput], ranks: Ranks
) -> tuple[dict[str, float], Tables]:
    """Combine the validation batches of all ranks into scores and pictures."""
    tallies: dict[str, Tally] = {}
    raw_outputs = []
    for output in outputs:
        add_tallies(tallies, output.tallies)
        if output.raw is not None:
            raw_outputs.append(output.raw)
    scores = _means_over_ranks(tallies, ranks)
    raw_outputs = ranks.gather_lists(raw_outputs)
    if not raw_outputs:
        return scores, {}
    metrics = ranks.broadcast(task.compute_metrics(raw_outputs) if ranks.is_main else {})
    return metrics | scores, task.visualize(raw_outputs)


def _means_over_ranks(tallies: dict[str, Tally], ranks: Ranks) -> dict[str, float]:
    """A rank whose shard was empty has no tallies, so they are gathered by name."""
    own = {name: (float(tally.sum), float(tally.weight)) for name, tally in tallies.items()}
    totals: dict[str, np.ndarray] = {}
    for of_one_rank in ranks.gather(own):
        for name, sum_and_weight in of_one_rank.items():
            totals[name] = totals.get(name, np.zeros(2)) + sum_and_weight
    return {name: float(total / (weight or 1)) for name, (total, weight) in totals.items()}

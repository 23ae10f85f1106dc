"""Scores models on a held-out split. Each rank takes a share, and no sample counts twice."""

from collections.abc import Iterable
from typing import Any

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
    train_state, ranks, assessments = setup.train_state, setup.train_state.ranks, []
    ranks.share_buffers(models.values())
    mine = np.array_split(samples, ranks.count)[ranks.rank]
    with evaluating(models.values()), forked_rng(train_state.device):
        for batch in setup.loader.load(in_batches(mine, setup.batch_plan.batch_size)):
            if batch.size:
                with train_state.no_grad(), train_state.autocast():
                    assessments.append(setup.task.validation_step(models, batch.data))
    return pooled(setup.task, assessments, ranks)


def pooled(
    task: Task, assessments: Iterable[ValidationOutput], ranks: Ranks
) -> tuple[dict[str, float], Tables]:
    """The scores over all ranks, and what there is to show of them."""
    totals: dict[str, Tally] = {}
    findings: list[Any] = []
    for each in assessments:
        add_tallies(totals, each.tallies)
        findings += [each.finding] * (each.finding is not None)
    sums: dict[str, np.ndarray] = {}
    for share in ranks.gather({name: [float(n) for n in tally] for name, tally in totals.items()}):
        for name, pair in share.items():
            sums[name] = sums.get(name, np.zeros(2)) + pair
    scores = {name: float(total / (weight or 1)) for name, (total, weight) in sums.items()}
    if not (findings := ranks.pool(findings)):
        return scores, {}
    return ranks.broadcast(
        task.compute_metrics(findings) if ranks.is_main else {}
    ) | scores, task.visualize(findings)

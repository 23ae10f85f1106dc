"""Scores models on a held-out split. Each rank takes a share, and no sample counts twice."""

import numpy as np
from torch import nn

from workbench_core.data.order import in_batches
from workbench_core.engine.setup import Setup
from workbench_core.probes.eager_pass import evaluating, forked_rng
from workbench_core.tasks.base import Tally, add_tallies


def evaluate(setup: Setup, models: dict[str, nn.Module], samples: np.ndarray) -> dict[str, float]:
    rig, ranks = setup.rig, setup.rig.ranks
    ranks.share_buffers(models.values())
    mine = np.array_split(samples, ranks.count)[ranks.rank]
    totals: dict[str, Tally] = {}
    with evaluating(models.values()), forked_rng(rig.device):
        for batch in setup.loader.load(in_batches(mine, setup.cut.batch_size)):
            if batch.size:
                with rig.no_grad(), rig.autocast():
                    add_tallies(totals, setup.task.evaluate(models, batch.data))
    pooled: dict[str, np.ndarray] = {}
    for share in ranks.gather({name: [float(n) for n in tally] for name, tally in totals.items()}):
        for name, pair in share.items():
            pooled[name] = pooled.get(name, np.zeros(2)) + pair
    return {name: float(total / (weight or 1)) for name, (total, weight) in pooled.items()}

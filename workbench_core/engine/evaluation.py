"""Scores the plain models on a held-out split."""

import numpy as np
import torch

from workbench_core.data.order import in_batches
from workbench_core.engine.meters import means
from workbench_core.engine.setup import Setup
from workbench_core.probes.eager_pass import forked_rng
from workbench_core.tasks.base import Tally, add_tallies


def evaluate(setup: Setup, samples: np.ndarray) -> dict[str, float]:
    rig, size = setup.rig, setup.cut.batch_size
    modes = {module: module.training for m in rig.models.values() for module in m.modules()}
    totals: dict[str, Tally] = {}
    for model in rig.models.values():
        model.eval()
    with torch.no_grad(), forked_rng(rig.device):
        for batch in setup.loader.load(in_batches(samples, size)):
            if batch.size:
                with rig.autocast():
                    add_tallies(totals, setup.task.evaluate(rig.models, batch.data))
    for module, training in modes.items():
        module.training = training
    return {name: float(means((tally,))[0]) for name, tally in totals.items()}

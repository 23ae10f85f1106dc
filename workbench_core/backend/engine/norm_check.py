"""Measures how much of a high validation loss is due to BatchNorm's running statistics.

The curves alone cannot tell that from overfitting. The check changes nothing, and it runs only
when the validation loss is far above the training loss, so a healthy run seldom pays for it.
"""

from collections.abc import Mapping
from contextlib import closing

import numpy as np
import torch
from torch import nn

from workbench_core.backend.data.order import in_batches
from workbench_core.backend.engine.evaluation import evaluate_batches
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.probes.eager_pass import evaluating, leaving_no_trace
from workbench_core.backend.tasks.base import Tally
from workbench_core.backend.training.batch_norm_statistics import training_norms
from workbench_core.spec.experiment.records import Rows, row

_SUSPICIOUS_LOSS_RATIO = 1.5
_SUSPICIOUS_ACCURACY_GAP = 0.12
_MOST_SAMPLES = 256
_MOST_BATCHES = 32


def is_worth_checking(training: Mapping[str, Tally], validation: Mapping[str, float]) -> bool:
    """Whether the validation scores are far worse than those of the step before them."""
    if "loss" not in training or "loss" not in validation:
        return False
    if validation["loss"] <= _SUSPICIOUS_LOSS_RATIO * _mean(training["loss"]):
        return False
    if "accuracy" in training and "accuracy" in validation:
        return _mean(training["accuracy"]) - validation["accuracy"] > _SUSPICIOUS_ACCURACY_GAP
    return True


def _mean(tally: Tally) -> float:
    return float(tally.sum) / (float(tally.weight) or 1)


def check_batch_norm(setup: Setup, readable: np.ndarray, step: int) -> Rows | None:
    """The loss of some `readable` validation samples, with either kind of statistics.

    Returns None if no BatchNorm is training, and under DDP, whose ranks would have to take part.
    """
    state = setup.train_state
    trained, validated = nn.ModuleDict(state.models), nn.ModuleDict(state.validated_models)
    training = set(training_norms(trained))
    norms = [validated.get_submodule(n) for n, each in trained.named_modules() if each in training]
    if not norms or setup.experiment.is_distributed:
        return None
    size = min(setup.batch_plan.batch_size, _MOST_SAMPLES, len(readable))
    if size == 1 and setup.batch_plan.batch_size > 1:
        return None  # Some layers have no statistics for a single sample.
    count = size * min(min(len(readable), _MOST_SAMPLES) // size, _MOST_BATCHES)
    # Files are often sorted by class, and a batch of one class has statistics of its own.
    samples = np.random.default_rng(0).permutation(readable)[:count]

    def mean_loss() -> float:
        with closing(setup.validation_loader.load(in_batches(samples, size))) as batches:
            scores = evaluate_batches(setup.task, state.validated_models, batches).scores()
        return scores.get("loss", np.nan)

    with (
        leaving_no_trace([validated], state.device),
        evaluating([validated]),
        torch.no_grad(),  # The loader's threads cannot fill a batch that inference mode has made.
        state.autocast(),
    ):
        running_loss = mean_loss()
        for norm in norms:
            vars(norm).update(training=True, track_running_stats=False)  # So nothing is updated.
        batch_loss = mean_loss()
    return row("batch_norm", step, running_loss=running_loss, batch_loss=batch_loss)

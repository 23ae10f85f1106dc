"""A schedule-free optimizer trains one set of weights, and has another that is to be evaluated."""

from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import indent
from typing import Any

import torch

from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.sections import TrainOptions

_MOST_NORM_BATCHES = 20


def norm_batches(samples: int, batch_size: int) -> int:
    """How many training batches BatchNorm's statistics are measured on, for those weights."""
    return min(max(samples // batch_size, 1), _MOST_NORM_BATCHES)


@contextmanager
def evaluation_weights(*optimizers: Any) -> Iterator[None]:
    """Puts the evaluation weights into the model, and afterwards the very weights that it had.

    `train()` alone would bring them back with rounding errors, and so change the run.
    """
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    weights = [weight.detach() for group in groups for weight in group["params"]]
    trained = [weight.clone() for weight in weights]
    for optimizer in optimizers:
        optimizer.eval()
    try:
        yield
    finally:
        for optimizer in optimizers:
            optimizer.train()
        torch._foreach_copy_(weights, trained)


def with_evaluation_weights(train: TrainOptions, code: Snippet) -> Snippet:
    """A script's lines, made to see the evaluation weights if the optimizer has any."""
    if not constructor_of(train).has_evaluation_weights:
        return code
    lines = f"with evaluation_weights(optimizer):\n{indent(code.lines, '    ')}"
    return Snippet(lines, helpers=(evaluation_weights,), includes=(code,))

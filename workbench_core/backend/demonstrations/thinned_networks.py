"""Runs a trained classifier of two features as dropout saw it: with some of its units off."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.errors import InputError
from workbench_core.spec.protocol.planes import ThinnedNetworks
from workbench_core.store.boundary import latest_boundary
from workbench_core.store.run import read_contents

_NONE = ThinnedNetworks(prediction=[], confidence=[])


def thinned_networks(run: Path, draws: int) -> ThinnedNetworks:
    """There are none if the run did not finish, has no boundary or has no dropout."""
    contents = read_contents(run)
    boundary = latest_boundary(contents)
    if boundary is None or contents.facts["status"] != "finished":
        return _NONE
    trained = TrainedModel.load(run)
    dropouts = [each for each in trained.model.modules() if isinstance(each, nn.Dropout) and each.p]
    if not dropouts:
        return _NONE
    cells = len(boundary.prediction)
    grid = boundary.plane.grid(cells)
    generator = torch.Generator().manual_seed(0)
    with ExitStack() as hooks:
        for dropout in dropouts:
            hooks.enter_context(dropout.register_forward_hook(partial(_drop_units, generator)))
        try:
            probabilities = np.stack([trained.probabilities(grid) for _ in range(draws)])
        except InputError:  # The outputs are not finite.
            return _NONE
    probabilities = probabilities.reshape(draws, cells, cells, -1)
    return ThinnedNetworks(
        prediction=probabilities.argmax(axis=3).tolist(),
        confidence=probabilities.max(axis=3).tolist(),
    )


def _drop_units(
    generator: torch.Generator, dropout: nn.Dropout, inputs: object, output: Tensor
) -> Tensor:
    """A forward hook. Unlike dropout in training, it draws one mask for the whole batch."""
    is_kept = torch.rand(output.shape[1:], generator=generator) >= dropout.p
    return torch.where(is_kept, output / (1 - dropout.p), 0)

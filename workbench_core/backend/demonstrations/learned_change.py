"""Reads what a run added to its model's largest matrix, and the adapter that made the change."""

import math
from pathlib import Path

import torch
from torch import Tensor

from workbench_core.backend.demonstrations.starting_point import before_training
from workbench_core.backend.models.low_rank import merge_adapters
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.layer_views import LearnedChange
from workbench_core.store.run import open_run

_MOST_ROWS, _MOST_COLUMNS = 128, 512


def learned_change(experiment: Experiment, path: Path) -> LearnedChange | None:
    """Tables of embeddings are passed over, since they get no adapter."""
    run = open_run(path)
    if run.status != "finished":
        return None
    with before_training(experiment) as setup:
        name, model = next(iter(setup.train_state.models.items()))
        first = merge_adapters({key: each.cpu() for key, each in model.state_dict().items()})
        tables = [each for each in model.modules() if isinstance(each, torch.nn.Embedding)]
    table_shapes = {table.weight.shape for table in tables}
    matrices = [
        key
        for key, each in first.items()
        if key.endswith(".weight") and each.ndim > 1 and each.shape not in table_shapes
    ]
    if not matrices:
        return None
    key = max(matrices, key=lambda each: (first[each].numel(), each))
    layer = key.removesuffix(".weight")
    final = {each: torch.as_tensor(array) for each, array in run.weights(name).items()}
    change = (merge_adapters(final)[key] - first[key]).flatten(1)
    if f"{layer}.lora_scale_of_transposed" in final:
        change = change.T
    rows = _every_nth(change.shape[0], _MOST_ROWS)
    columns = _every_nth(change.shape[1], _MOST_COLUMNS)
    up, down = (final.get(f"{layer}.lora_{part}.default.weight") for part in "BA")
    return LearnedChange(
        layer=layer,
        shape=(change.shape[0], change.shape[1]),
        change=_listed(change[rows][:, columns]),
        up=None if up is None else _listed(up.flatten(1)[rows]),
        down=None if down is None else _listed(down.flatten(1)[:, columns]),
    )


def _every_nth(length: int, most: int) -> slice:
    return slice(None, None, math.ceil(length / most))


def _listed(matrix: Tensor) -> list[list[float]]:
    return matrix.float().nan_to_num().tolist()

"""Exports the weights of a watched or a live model, which only the user's own code can build."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from workbench_core.backend.models.low_rank import merge_adapters
from workbench_core.errors import RunFailed
from workbench_core.store.outputs import creating
from workbench_core.store.run import open_run


def export_weights(
    run: Path,
    out: Path,
    replace: bool,
    model: str = "main",
    metadata: Mapping[str, str] | None = None,
) -> str:
    """Writes them as safetensors. Returns a sentence on what reading the file back found."""
    from safetensors.numpy import load, save

    state = {key: torch.as_tensor(array) for key, array in open_run(run).weights(model).items()}
    weights = {key: tensor.numpy() for key, tensor in merge_adapters(state).items()}
    with creating(out, replace) as temporary:
        temporary.write_bytes(save(weights, {**(metadata or {}), "format": "pt"}))
        read_back = load(temporary.read_bytes())
        if not all(np.array_equal(read_back[key], weights[key], equal_nan=True) for key in weights):
            raise RunFailed("The file's weights differed from the run's, so it was not kept.")
    return "Read back, it holds the run's weights. Load them into your model with load_state_dict."

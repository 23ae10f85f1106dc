"""Reads a model's pretrained weights. Exported scripts hold a copy of `pretrained_weights`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def pretrained_weights(
    model_class: Any,
    name: str,
    head: Sequence[str] = (),
    rows: list[int] | None = None,
    local_files_only: bool = False,
) -> dict[str, Tensor]:
    """The tensors that the folder or the hub holds, under their keys in the wrapped model.

    The layers in `head` are left out, unless `rows` gives each class its row in them.
    """
    model, report = model_class.from_pretrained(
        name,
        dtype=torch.float32,
        weights_only=True,
        trust_remote_code=False,
        attn_implementation="eager",  # A configuration may name a kernel to download instead.
        experts_implementation="eager",
        local_files_only=local_files_only,
        output_loading_info=True,
    )
    weights = {}
    for key, tensor in model.state_dict().items():
        if key in report["missing_keys"]:
            continue
        if key.rpartition(".")[0] not in head:
            weights[f"model.{key}"] = tensor
        elif rows is not None:
            weights[f"model.{key}"] = tensor[rows]
    return weights


def layers_above_base(model: Any) -> list[str]:
    """The paths of the layers with weights that a task adds to the model's base."""
    in_base = set() if model.base_model is model else set(model.base_model.modules())
    return [
        path
        for path, layer in model.named_modules()
        if layer not in in_base and list(layer.parameters(recurse=False))
    ]


def layers_to_fine_tune(model: Any) -> list[str]:
    """The paths of the layers that go on training when the rest is frozen."""
    paths = layers_above_base(model) if model.base_model is not model else []
    in_base = set(model.base_model.parameters())
    if all(
        weight in in_base for path in paths for weight in model.get_submodule(path).parameters()
    ):
        # The head is the embedding too, so the last layer that is its own counts with it.
        others = [
            path
            for path, layer in model.named_modules()
            if path not in paths and list(layer.parameters(recurse=False))
        ]
        return [others[-1], *paths]
    return paths


def head_layers(model: Any) -> list[str]:
    """The paths of a classifier's linear layers that have one output for each class."""
    layers = {path: model.get_submodule(path) for path in layers_above_base(model)}
    paths = [
        path
        for path, layer in layers.items()
        if isinstance(layer, nn.Linear) and layer.out_features == model.config.num_labels
    ]
    # A square layer before the last is a hidden one, whose width only happens to be the same.
    hidden = [path for path in paths[:-1] if layers[path].in_features == model.config.num_labels]
    return [path for path in paths if path not in hidden]

"""Folds LoRA's adapters into the weights that they adapt, so that a plain model can load them.

Exported scripts hold a copy of this, so it uses nothing but torch.
"""

from collections.abc import Mapping

from torch import Tensor


def merge_adapters(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The weights under the plain model's keys, with W + scale * B @ A for each adapted W.

    The trick `lora` stores each layer's scale beside its adapter. Other weights pass unchanged.
    """
    merged = dict(state)
    for key in state:
        name = key.rpartition(".")[2]
        if name not in ("lora_scale", "lora_scale_of_transposed"):
            continue
        layer = key.removesuffix(name)
        down = merged.pop(f"{layer}lora_A.default.weight")
        up = merged.pop(f"{layer}lora_B.default.weight")
        change = merged.pop(key) * (up.flatten(1) @ down.flatten(1))
        if name == "lora_scale_of_transposed":
            change = change.T
        weight = merged.pop(f"{layer}base_layer.weight")
        merged[f"{layer}weight"] = weight + change.reshape(weight.shape).to(weight.dtype)
        if f"{layer}base_layer.bias" in merged:
            merged[f"{layer}bias"] = merged.pop(f"{layer}base_layer.bias")
    return merged

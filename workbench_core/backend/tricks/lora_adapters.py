"""Gives a model LoRA's adapters, through peft. An exported script gets a copy of these."""

import math
import re
import warnings
import zlib

import torch
from torch import nn


def add_adapters(
    model: nn.Module, layers: list[str], rank: int, alpha: int, dropout: float, seed: int
) -> None:
    """Wrap those layers. An adapter's first values depend only on the seed and the layer's name."""
    from peft import LoraConfig, inject_adapter_in_model

    # A list of names would also match every layer whose name merely ends in one of them.
    pattern = "|".join(map(re.escape, layers))
    config = LoraConfig(r=rank, lora_alpha=alpha, lora_dropout=dropout, target_modules=pattern)
    # peft warns as it finds out which layers store their weights transposed.
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        inject_adapter_in_model(config, model)
    for name in layers:
        wrapper = model.get_submodule(name)
        base = wrapper.get_submodule("base_layer")
        wrapper.train(base.training)
        take_over_hooks(wrapper, base)
        down = wrapper.get_parameter("lora_A.default.weight")
        generator = torch.Generator().manual_seed(zlib.crc32(f"{seed}/lora/{name}".encode()))
        values = nn.init.kaiming_uniform_(
            torch.empty(down.shape), math.sqrt(5), generator=generator
        )
        with torch.no_grad():
            down.copy_(values)
        # With its scale among the weights, an adapter can be merged from the weights alone.
        is_transposed = getattr(wrapper, "fan_in_fan_out", False)
        scale_name = "lora_scale_of_transposed" if is_transposed else "lora_scale"
        wrapper.register_buffer(scale_name, torch.tensor(alpha / rank).to(down.device))
    avoid_fused_encoders(model)


def take_over_hooks(wrapper: nn.Module, base: nn.Module) -> None:
    """What a hook does to a layer's input or output must apply to its adapter's too."""
    for name in list(vars(base)):
        if name.startswith(("_forward_hooks", "_forward_pre_hooks")):
            vars(wrapper)[name], vars(base)[name] = vars(base)[name], vars(wrapper)[name]


def avoid_fused_encoders(model: nn.Module) -> None:
    """In eval mode, torch's encoder would hand the bare weights to one kernel, without adapters."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0
        elif isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor = False


def train_only_adapters(model: nn.Module, trained: list[str]) -> None:
    """Freeze everything, running statistics included, but the adapters and the `trained` layers."""
    prefixes = tuple(f"{name}." for name in trained)
    model.requires_grad_(False)
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if f"{name}.".startswith(prefixes) or ".lora_A." in name or ".lora_B." in name:
            parameter.requires_grad_(True)
    for name, layer in model.named_modules():
        if getattr(layer, "track_running_stats", False) and not f"{name}.".startswith(prefixes):
            layer.eval()

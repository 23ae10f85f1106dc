"""Tricks that leave little trace in a run's results, seen at work through torch's global hooks.

These checks do not rely on a trick's own evidence, and each must fail while the trick is off.
"""

from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tests.support.runs import NEED_A_GPU
from workbench_core.backend.tricks.empty_cache import EmptyCache
from workbench_core.spec.catalog.tricks import TRICKS

NODES = [
    {"id": "conv", "op": "conv2d", "out_channels": 4, "stride": 2},
    {"id": "norm", "op": "batch_norm"},
    {"id": "relu", "op": "relu", "inplace": False},
    {"id": "flat", "op": "flatten"},
    {"id": "head", "op": "linear"},
]


@dataclass
class Observed:
    """What happened in one optimizer step, and in the validation after it."""

    convolution_outputs: list[torch.Tensor] = field(default_factory=list)
    started_without_gradients: bool = False
    overwrote_an_input: bool = False
    used_inference_mode: bool = False
    switches: dict[str, bool] = field(default_factory=dict)


def observe_last_step(fit, settings):
    """Tricks gather their evidence with extra passes in the first step, so this takes the third."""
    steps = [Observed()]

    def after_forward(layer, inputs, output):
        step = steps[-1]
        if isinstance(layer, nn.Conv2d) and torch.is_grad_enabled():
            step.convolution_outputs.append(output.detach())
            step.started_without_gradients |= layer.weight.grad is None
        if isinstance(layer, nn.ReLU) and torch.is_grad_enabled():
            step.overwrote_an_input |= output is inputs[0]
        step.used_inference_mode |= torch.is_inference_mode_enabled()

    def before_update(optimizer, args, kwargs):
        steps[-1].switches = {
            "fused": bool(optimizer.param_groups[0]["fused"]),
            "deterministic": torch.are_deterministic_algorithms_enabled(),
            "tf32": torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.allow_tf32,
            "benchmark": torch.backends.cudnn.benchmark,
        }
        steps.append(Observed())

    with ExitStack() as hooks:
        hooks.enter_context(register_module_forward_hook(after_forward))
        hooks.enter_context(register_optimizer_step_pre_hook(before_update))
        fit({"model.nodes": NODES, "train.steps": 3, "train.batch_size": 8} | settings)
    *_, last_step, validation = steps
    last_step.used_inference_mode = validation.used_inference_mode
    return last_step


def is_channels_last(tensor):
    return tensor.is_contiguous(memory_format=torch.channels_last)


SIGNS = {
    "accumulation": lambda step: len(step.convolution_outputs) == 4,
    "amp": lambda step: step.convolution_outputs[0].dtype == torch.bfloat16,
    "channels_last": lambda step: is_channels_last(step.convolution_outputs[0]),
    "checkpointing": lambda step: len(step.convolution_outputs) == 2,
    "cudnn_benchmark": lambda step: step.switches["benchmark"],
    "deterministic": lambda step: step.switches["deterministic"],
    "fused_optimizer": lambda step: step.switches["fused"],
    "inference_mode": lambda step: step.used_inference_mode,
    "inplace": lambda step: step.overwrote_an_input,
    "set_to_none": lambda step: step.started_without_gradients,
    "tf32": lambda step: step.switches["tf32"],
}


def pretend_it_is_supported(monkeypatch, name):
    monkeypatch.setattr(TRICKS.get(name).load(), "unsupported_reason", lambda self: None)


@pytest.mark.slow
@pytest.mark.parametrize("name", SIGNS)
def test_a_trick_is_seen_at_work_only_while_it_is_on(fit, monkeypatch, name):
    if name in NEED_A_GPU:  # torch keeps these switches on a CPU too.
        pretend_it_is_supported(monkeypatch, name)
    assert SIGNS[name](observe_last_step(fit, {f"tricks.{name}": True}))
    assert not SIGNS[name](observe_last_step(fit, {}))


def test_the_cache_is_emptied_at_the_first_step_and_then_at_the_interval(fit, monkeypatch):
    emptied = []
    pretend_it_is_supported(monkeypatch, "empty_cache")
    monkeypatch.setattr(torch.cpu, "empty_cache", lambda: emptied.append(100), raising=False)
    monkeypatch.setattr(EmptyCache, "_reserved_bytes", lambda self: 1000 - sum(emptied))
    run = fit({"tricks.empty_cache.every": 3, "train.steps": 7})
    assert len(emptied) == 3
    assert run.tricks["empty_cache"]["evidence"] == {"calls": 3, "bytes_released": 300}


def test_synchronised_timing_waits_for_the_device_around_every_step(fit, monkeypatch):
    waits = []
    monkeypatch.setattr(torch.cpu, "synchronize", lambda *device: waits.append(device))
    fit({"train.steps": 4})
    waits_without = len(waits)
    waits.clear()
    run = fit({"train.steps": 4, "tricks.sync_timing": True})
    assert len(waits) >= waits_without + 2 * 4
    assert run.tricks["sync_timing"]["evidence"]["steps"] == 4

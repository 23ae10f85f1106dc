"""Replaces the functions of torch that would ask NVIDIA's driver."""

from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils import checkpoint

from tests.support.stand_in.placement import device_of, tensors_in
from tests.support.stand_in.streams import Event, Stream

_SYNC_DEBUG_MODES = {"default": 0, "warn": 1, "error": 2}


def patches(gpu):
    """The patches to enter, which together make `gpu` the CUDA of this process."""
    return [
        patch.multiple(torch.cuda, **_devices(gpu), **_streams(gpu), **_memory(gpu)),
        patch.multiple(torch.cuda, **_generators(gpu)),
        patch.multiple(torch.accelerator, **_accelerator(gpu)),
        patch.object(torch.Tensor, "record_stream", _record_stream),
        *_autocast_on_the_cpu(),
        _group_by_stand_in_device(gpu),
        _profile_only_the_cpu(),
        _compare_recomputed_tensors_by_stand_in_device(),
        patch.object(torch, "_use_cudnn_rnn_flatten_weight", _always(False)),
    ]


def _always(answer):
    return lambda *args, **kwargs: answer


def _devices(gpu):
    def properties(device=None):
        major, minor = gpu.capability
        return SimpleNamespace(
            name=gpu.name,
            uuid=f"stand-in-{gpu.index_of(device)}",
            total_memory=gpu.total_memory,
            major=major,
            minor=minor,
            multi_processor_count=100,
            L2_cache_size=50 * 2**20,
        )

    class DeviceContext:
        def __init__(self, device):
            self._index = gpu.index_of(device)

        def __enter__(self):
            self._outer, gpu.thread.device = gpu.thread.device, self._index

        def __exit__(self, *error):
            gpu.thread.device = self._outer

    return {
        "is_available": _always(True),
        "init": _always(None),
        "_initialized": True,  # Otherwise checkpointing would not rewind the device's generator.
        "device_count": lambda: gpu.device_count,
        "current_device": lambda: gpu.thread.device,
        "set_device": gpu.set_device,
        "device": DeviceContext,
        "device_of": lambda tensor: DeviceContext(device_of(tensor)),
        "get_device_properties": properties,
        "get_device_name": lambda device=None: properties(device).name,
        "get_device_capability": lambda device=None: gpu.capability,
        "is_bf16_supported": lambda including_emulation=True: gpu.capability >= (8, 0),
    }


def _streams(gpu):
    def set_sync_debug_mode(debug_mode):
        gpu.ledger.sync_debug_mode = _SYNC_DEBUG_MODES.get(debug_mode, debug_mode)

    return {
        "Stream": _bound_to(gpu, Stream),
        "Event": _bound_to(gpu, Event),
        "stream": lambda stream: stream or nullcontext(),
        "set_stream": gpu.set_stream,
        "current_stream": gpu.current_stream,
        "default_stream": lambda device=None: gpu.streams[gpu.index_of(device)],
        "synchronize": gpu.synchronize,
        "is_current_stream_capturing": _always(False),
        "set_sync_debug_mode": set_sync_debug_mode,
        "get_sync_debug_mode": lambda: gpu.ledger.sync_debug_mode,
    }


def _record_stream(tensor, stream):
    if device_of(tensor) is None:
        raise NotImplementedError("Could not run 'aten::record_stream' with the 'CPU' backend.")


def _bound_to(gpu, base):
    """A class and no function, since annotations such as `torch.cuda.Stream | None` need one."""

    class Bound(base):
        def __init__(self, *args, **kwargs):
            super().__init__(gpu, *args, **kwargs)

    return Bound


def _memory(gpu):
    """No memory is tracked. A test sets `gpu.free_memory` to what it wants the code to find."""
    return {
        "mem_get_info": lambda device=None: (gpu.free_memory, gpu.total_memory),
        "memory_allocated": _always(0),
        "memory_reserved": _always(0),
        "max_memory_allocated": _always(0),
        "max_memory_reserved": _always(0),
        "memory_summary": _always(""),
        "reset_peak_memory_stats": _always(None),
        "empty_cache": _always(None),
    }


def _generators(gpu):
    def generator(device=None):
        return gpu.generators[gpu.index_of(device)]

    def manual_seed_all(seed):
        for each in gpu.generators:
            each.manual_seed(seed)

    def set_rng_state_all(states):
        for each, state in zip(gpu.generators, states, strict=True):
            each.set_state(state)

    return {
        "manual_seed": lambda seed: generator().manual_seed(seed),
        "manual_seed_all": manual_seed_all,
        "get_rng_state": lambda device=None: generator(device).get_state(),
        "set_rng_state": lambda state, device=None: generator(device).set_state(state),
        "get_rng_state_all": lambda: [each.get_state() for each in gpu.generators],
        "set_rng_state_all": set_rng_state_all,
    }


def _accelerator(gpu):
    return {
        "is_available": _always(True),
        "current_accelerator": _always(torch.device("cuda")),
        "device_count": lambda: gpu.device_count,
        "current_device_index": lambda: gpu.thread.device,
        "set_device_index": gpu.set_device,
        "current_stream": gpu.current_stream,
        "synchronize": gpu.synchronize,
    }


def _autocast_on_the_cpu():
    """The tensors are really on the CPU, so it is the CPU's autocast that must be switched."""
    start = torch.autocast.__init__

    def start_on_the_cpu(self, device_type, dtype=None, *args, **kwargs):
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        start(self, device_type, dtype, *args, **kwargs)

    def ask_the_cpu(question, device_type="cuda"):
        return question("cpu" if device_type == "cuda" else device_type)

    yield patch.object(torch.autocast, "__init__", start_on_the_cpu)
    for name in ("is_autocast_enabled", "get_autocast_dtype"):
        yield patch.object(torch, name, partial(ask_the_cpu, getattr(torch, name)))


def _profile_only_the_cpu():
    start = torch.autograd.profiler.profile.__init__

    def start_without_device(self, *args, **kwargs):
        start(self, *args, **kwargs | {"use_device": None})

    return patch.object(torch.autograd.profiler.profile, "__init__", start_without_device)


def _compare_recomputed_tensors_by_stand_in_device():
    """Checkpointing reads `.device` inside an operator, where it would get the true answer."""

    def describe(tensor):
        return {"shape": tensor.shape, "dtype": tensor.dtype, "device": device_of(tensor)}

    return patch.dict(checkpoint._allowed_determinism_checks_to_fns, default=describe)


@contextmanager
def _group_by_stand_in_device(gpu):
    """Optimizers and clipping ask C++ for their tensors' device, which would answer `cpu`."""
    group = torch._C._group_tensors_by_device_and_dtype

    def regroup(lists, *args):
        groups = {}
        for (device, dtype), members in group(lists, *args).items():
            index = device_of(tensors_in(members)[0])
            groups[device if index is None else gpu.device(index), dtype] = members
        return groups

    with patch.object(torch._C, "_group_tensors_by_device_and_dtype", regroup):
        yield

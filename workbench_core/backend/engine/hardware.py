"""Chooses the device, and describes the machine for the run's record."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY, Experiment
from workbench_core.version import __version__

# Before CUDA starts: its own order is by speed, and differs from nvidia-smi's.
os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")

_MOST_THREADS = 16  # Beyond this, small models spend longer waking threads than using them.
_DEFAULT_THREADS = min(torch.get_num_threads(), _MOST_THREADS)


def list_devices() -> dict[str, str]:
    """Each usable value of `train.device` with the hardware's name, GPUs first."""
    devices = {f"cuda:{i}": torch.cuda.get_device_name(i) for i in range(_cuda_count())}
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    return devices | {"cpu": _processor()}


def choose_device(wanted: str, key: str = "train.device") -> torch.device:
    return torch.device(pick_device(wanted, list_devices(), key))


def pick_device(wanted: str, devices: dict[str, str], key: str = "train.device") -> str:
    """By torch's name for it, or else the first GPU whose own name holds `wanted`."""
    name = {"auto": next(iter(devices)), "cuda": "cuda:0"}.get(wanted, wanted)
    named = (d for d, title in devices.items() if d != "cpu" and wanted.lower() in title.lower())
    if found := name if name in devices else next(named, None) if len(wanted) > 1 else None:
        return found
    known = ", ".join(f"{d} ({title})" if d != "cpu" else d for d, title in devices.items())
    raise InputError(
        f"The device '{wanted}' is not on this machine. Use auto, or one of: {known}.", key
    )


def device_of_rank(experiment: Experiment, local_rank: int) -> torch.device:
    device, ddp = choose_device(experiment.train.device), experiment.tricks.get("ddp")
    if device.type != "cuda" or not isinstance(ddp, Ddp):
        return device
    devices = list_devices()
    gpus = [name for name in devices if name.startswith("cuda")][device.index :]
    if ddp.devices:  # A name that is listed twice takes the next GPU of that name.
        gpus = []
        for wanted in ddp.devices:
            gpus.append(pick_device(wanted, devices, "tricks.ddp.devices"))
            del devices[gpus[-1]]
    if int(os.environ.get("LOCAL_WORLD_SIZE", local_rank + 1)) > len(gpus):
        raise InputError(
            f"NCCL needs a GPU for each rank, and this machine offers {len(gpus)}. Start fewer "
            "ranks on it, or set train.device to cpu.",
            "tricks.ddp.ranks",
        )
    return torch.device(gpus[local_rank])


def rank_count(experiment: Experiment) -> int:
    """How many ranks to start on this machine. Refuses what would fail once they had started."""
    distribution = experiment.distribution
    if distribution is None:
        return 1
    count = ranks_to_start(distribution, choose_device(experiment.train.device))
    for name in distribution.devices:
        choose_device(name, f"{DISTRIBUTED_KEY}.devices")
    return count


def choose_threads(wanted: int | str) -> int:
    return wanted if isinstance(wanted, int) else _DEFAULT_THREADS


def describe_environment(device: torch.device) -> dict[str, Any]:
    return {
        "trickbench": __version__,
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("torch", "numpy", "h5py", "pillow")},
        "cuda": torch.version.cuda,
        "system": platform.platform(),
        "processor": _processor(),
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "cores": psutil.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "device": str(device),
        "device_name": list_devices()[str(device)],
        "threads": torch.get_num_threads(),
    }


def _cuda_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    match = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return match[1] if match else platform.processor() or platform.machine()

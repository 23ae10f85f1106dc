"""Chooses the device, and describes the machine for the run's record."""

import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

from workbench_core.errors import InputError
from workbench_core.version import __version__

_MOST_THREADS = 16  # Beyond this, small models spend longer waking threads than using them.
_DEFAULT_THREADS = min(torch.get_num_threads(), _MOST_THREADS)


def list_devices() -> dict[str, str]:
    """Each usable value of `train.device` with the hardware's name, fastest first."""
    devices = {f"cuda:{i}": torch.cuda.get_device_name(i) for i in range(_cuda_count())}
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    return devices | {"cpu": _processor()}


def choose_device(wanted: str) -> torch.device:
    devices = list_devices()
    name = {"auto": next(iter(devices)), "cuda": "cuda:0"}.get(wanted, wanted)
    if name not in devices:
        raise InputError(
            f"The device '{wanted}' is not on this machine. Use auto, or one of: "
            f"{', '.join(devices)}.",
            "train.device",
        )
    return torch.device(name)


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

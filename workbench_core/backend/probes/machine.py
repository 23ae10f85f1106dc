"""Describes the machine for a run's record. It starts no device that is not in use already."""

import platform
import re
from importlib import metadata
from pathlib import Path

import psutil
import torch

from workbench_core.spec.protocol.facts import Machine
from workbench_core.version import __version__


def describe_machine(device: torch.device) -> Machine:
    return Machine(
        trickbench=__version__,
        python=platform.python_version(),
        torch=metadata.version("torch"),
        numpy=metadata.version("numpy"),
        h5py=metadata.version("h5py"),
        pillow=metadata.version("pillow"),
        cuda=torch.version.cuda,
        system=platform.platform(),
        processor=_processor_name(),
        instruction_set=torch.backends.cpu.get_cpu_capability(),
        cores=psutil.cpu_count(),
        memory_bytes=psutil.virtual_memory().total,
        device=str(device),
        device_name=device_name(device),
        threads=torch.get_num_threads(),
    )


def device_name(device: torch.device) -> str:
    """The hardware's own name."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        return _processor_name()
    return "Apple GPU" if device.type == "mps" else device.type


def _processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and (match := re.search(r"model name\s*: (.*)", cpuinfo.read_text())):
        return match[1]
    return platform.processor() or platform.machine()

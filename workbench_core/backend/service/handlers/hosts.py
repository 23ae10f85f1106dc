"""Answers the requests that training on another machine needs."""

import torch

from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.inventory import files_used
from workbench_core.backend.data.memory import free_host_bytes, host_memory
from workbench_core.backend.engine.hardware import list_devices
from workbench_core.backend.probes.memory import nvml_handle
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.hosts import (
    DataToCopy,
    DataToCopyRequest,
    DeviceMemory,
    DeviceMemoryRequest,
)


@handles(DataToCopyRequest)
def data_to_copy(request: DataToCopyRequest, progress: Progress) -> DataToCopy:
    dataset = dataset_of(request.experiment, progress)
    return DataToCopy(files=files_used(dataset), fingerprint=dataset.fingerprint)


@handles(DeviceMemoryRequest)
def device_memory(request: DeviceMemoryRequest, progress: Progress) -> list[DeviceMemory]:
    devices = []
    for device, name in list_devices().items():
        free, total = _free_and_total(torch.device(device))
        devices.append(DeviceMemory(device=device, name=name, free_bytes=free, total_bytes=total))
    return devices


def _free_and_total(device: torch.device) -> tuple[int | None, int | None]:
    """Asks NVML, since torch would take some of each GPU's memory just to answer."""
    import pynvml

    if device.type == "cpu":
        return free_host_bytes(), host_memory().total
    if device.type == "cuda" and (handle := nvml_handle(device)) is not None:
        try:
            memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
        except pynvml.NVMLError:
            return None, None
        return int(memory.free), int(memory.total)
    return None, None

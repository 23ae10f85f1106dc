"""Samples memory in bytes: that of the process, and that of the accelerator if there is one."""

from contextlib import suppress
from typing import Any

import psutil
import torch


class MemoryProbe:
    """Reads the current memory use from the system, torch's allocator and NVIDIA's driver."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._process = psutil.Process()
        self._nvml = nvml_handle(device) if device.type == "cuda" else None

    def sample(self) -> dict[str, int]:
        """The readings that this device offers, by the name of their table under `memory`."""
        readings = {"process": self._process.memory_info().rss}
        if self._device.type == "cuda":
            readings["cuda_allocated"] = torch.cuda.memory_allocated(self._device)
            readings["cuda_reserved"] = torch.cuda.memory_reserved(self._device)
            readings["cuda_peak"] = torch.cuda.max_memory_allocated(self._device)
        elif self._device.type == "mps":
            readings["mps_allocated"] = torch.mps.current_allocated_memory()
        if self._nvml is not None:
            import pynvml

            with suppress(pynvml.NVMLError):
                readings["nvml_used"] = int(pynvml.nvmlDeviceGetMemoryInfo(self._nvml).used)
            with suppress(pynvml.NVMLError):
                busy = pynvml.nvmlDeviceGetUtilizationRates(self._nvml).gpu
                readings["nvml_busy_percent"] = int(busy)
        return readings


def nvml_handle(device: torch.device) -> Any:
    """NVML's handle on a CUDA device, or None if NVML does not know it."""
    import pynvml

    try:
        pynvml.nvmlInit()
        # Find it by UUID, since NVML's numbering ignores CUDA_VISIBLE_DEVICES.
        uuid = torch.cuda.get_device_properties(device).uuid
        return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
    except pynvml.NVMLError:
        return None

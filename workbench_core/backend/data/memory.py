"""How much memory this process may use, which in a container is less than the machine has."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


class Memory(NamedTuple):
    """The memory of the machine or of one GPU, in bytes."""

    owner: str
    """What messages call it, such as "this machine"."""
    total: int
    swap: int = 0
    """What can be used beyond `total`, slowly."""


def memory_of(device: torch.device) -> Memory:
    """An NVIDIA GPU has its own memory. Any other device uses the machine's."""
    if device.type == "cuda":
        return Memory("the GPU", torch.cuda.get_device_properties(device).total_memory)
    return host_memory()


def host_memory() -> Memory:
    """The machine's memory, or the limit of the container or the cluster job if that is lower."""
    total, swap = psutil.virtual_memory().total, psutil.swap_memory().total
    if sys.platform != "linux":  # macOS and Windows enlarge their swap files as needed.
        return Memory("this machine", total, max(swap, total))
    limit = min([total, *_limits("memory.max"), *_limits("memory.limit_in_bytes")])
    with_swap = [together - limit for together in _limits("memory.memsw.limit_in_bytes")]
    swap = min([swap, *_limits("memory.swap.max"), *with_swap])
    return Memory("this container" if limit < total else "this machine", limit, swap)


def free_host_bytes() -> int:
    """The memory that this process could still take without swapping."""
    within_limit = host_memory().total - psutil.Process().memory_info().rss
    return max(min(psutil.virtual_memory().available, within_limit), 0)


def free_gpu_bytes(device: torch.device) -> int:
    """What no program has taken of an NVIDIA GPU, and what torch holds here without using it."""
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def _limits(name: str) -> Iterator[int]:
    """The number in that file of each control group that holds this process."""
    for group in _control_groups():
        with suppress(OSError, ValueError):  # A group without a limit has no file, or "max".
            yield int((group / name).read_text())


def _control_groups() -> Iterator[Path]:
    """The folders of this process's control groups, in version 1 or 2, and of their parents."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                relative = Path(group.lstrip("/"))
                for folder in (relative, *relative.parents):
                    yield _GROUPS / controllers / folder

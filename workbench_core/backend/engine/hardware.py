"""Chooses the device and the number of threads."""

import os

import torch

from workbench_core.backend.probes.machine import device_name
from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.backend.tricks.tf32 import allow_tf32
from workbench_core.errors import InputError
from workbench_core.spec.catalog.options import Auto
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY, Experiment
from workbench_core.spec.protocol.messages import RESUME_DEVICE_KEY

# This must be set before CUDA starts. By default it numbers GPUs by speed, unlike nvidia-smi.
os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")

_MOST_THREADS = 16  # Beyond this, small models spend longer waking threads than using them.
_DEFAULT_THREADS = min(torch.get_num_threads(), _MOST_THREADS)


def list_devices() -> dict[str, str]:
    """Each usable value of `train.device` with the hardware's name, GPUs first."""
    devices = {}
    if torch.cuda.is_available():
        for index in range(torch.cuda.device_count()):
            devices[f"cuda:{index}"] = torch.cuda.get_device_name(index)
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    devices["cpu"] = device_name(torch.device("cpu"))
    return devices


def choose_device(wanted: str, key: str = "train.device") -> torch.device:
    """The device that a value of `train.device` means here. `key` is named in the error."""
    return torch.device(pick_device(wanted, list_devices(), key))


def pick_device(wanted: str, devices: dict[str, str], key: str = "train.device") -> str:
    """Find a device by torch's name for it, or else the first GPU whose own name has `wanted`."""
    if wanted == "auto":
        return next(iter(devices))
    name = "cuda:0" if wanted == "cuda" else wanted
    if name in devices:
        return name
    if len(wanted) > 1:  # A single letter or digit would match nearly any GPU.
        for device, title in devices.items():
            if device != "cpu" and wanted.lower() in title.lower():
                return device
    known = [each if each == "cpu" else f"{each} ({title})" for each, title in devices.items()]
    raise InputError(
        f"The device '{wanted}' is not on this machine. Use auto, or one of: {', '.join(known)}.",
        key,
    )


def device_like(device: str, title: str) -> str:
    """Where to resume a run that trained on `device`, whose hardware had the name `title`.

    GPUs are numbered anew on each machine and in each cluster job, so another number will do.
    """
    devices = list_devices()
    if device in devices:
        return device
    gpus = [name for name in devices if name.startswith("cuda")]
    if device.startswith("cuda") and gpus:
        return next((name for name in gpus if devices[name] == title), gpus[0])
    raise InputError(
        f"This run trained on {device}, which is not on this machine. Resume it on one that "
        "has it, or name another device, as in 'trickbench resume --device auto'.",
        RESUME_DEVICE_KEY,
    )


def device_of_rank(experiment: Experiment, local_rank: int) -> torch.device:
    """The device that one of this machine's ranks trains on. On CUDA, each has a GPU to itself."""
    device, distribution = choose_device(experiment.train.device), experiment.distribution
    if device.type != "cuda" or distribution is None:
        return device
    devices = list_devices()
    if distribution.devices:
        gpus = []
        for wanted in distribution.devices:
            gpus.append(pick_device(wanted, devices, f"{DISTRIBUTED_KEY}.devices"))
            del devices[gpus[-1]]  # A name that is listed twice takes the next GPU of that name.
    else:
        gpus = [name for name in devices if name.startswith("cuda")][device.index :]
    if int(os.environ.get("LOCAL_WORLD_SIZE", local_rank + 1)) > len(gpus):
        raise InputError(
            f"NCCL needs a GPU for each rank, and this machine offers {len(gpus)}. Start fewer "
            "ranks on it, or set train.device to cpu.",
            f"{DISTRIBUTED_KEY}.ranks",
        )
    return torch.device(gpus[local_rank])


def prepare_gpu(device: torch.device) -> None:
    """Makes an NVIDIA GPU this process's own. Call it before computing anything there."""
    if torch.__version__ < "2.10":
        # Older releases read this only at their first matrix product, and refuse deterministic
        # algorithms without it. A later run in this process may ask for those.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.cuda.set_device(device)
    torch.cuda.reset_peak_memory_stats(device)  # A service trains one run after another.
    allow_tf32(False)  # torch uses it for convolutions by default, even with the trick off.


def choose_auto_tricks(experiment: Experiment, device: torch.device) -> dict[str, bool]:
    """Whether each trick that is set to "auto" is on for that device, by its dotted key."""
    entries = [experiment.catalog.get(name) for name in experiment.auto_tricks]
    return {entry.key: entry.load().suits(device) for entry in entries}


def rank_count(experiment: Experiment) -> int:
    """How many ranks to start on this machine. Refuses what would fail once they had started."""
    distribution = experiment.distribution
    if distribution is None:
        return 1
    count = ranks_to_start(distribution, choose_device(experiment.train.device))
    for name in distribution.devices:
        choose_device(name, f"{DISTRIBUTED_KEY}.devices")
    return count


def choose_threads(wanted: int | Auto) -> int:
    return _DEFAULT_THREADS if wanted == "auto" else wanted

"""Answers the requests about this machine's devices and resources."""

import torch

from workbench_core.backend.data.loaders.base import usable_cores
from workbench_core.backend.data.loaders.choice import choose
from workbench_core.backend.data.memory import free_host_bytes
from workbench_core.backend.engine.hardware import (
    choose_device,
    choose_threads,
    device_of_rank,
    list_devices,
    rank_count,
)
from workbench_core.backend.engine.setup import needs_pairs
from workbench_core.backend.probes.machine import describe_machine
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.training.builders import make_models, make_train_state
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.machine import (
    CudaRequest,
    CudaSupport,
    DevicesRequest,
    QueueDevicesRequest,
    RankCountRequest,
    Resources,
    ResourcesRequest,
)
from workbench_core.spec.protocol.whole_runs import Hardware, Placement, PlacementRequest


@handles(DevicesRequest)
def devices(request: DevicesRequest, progress: Progress) -> dict[str, str]:
    return list_devices()


@handles(CudaRequest)
def cuda_support(request: CudaRequest, progress: Progress) -> CudaSupport:
    return CudaSupport(build=torch.version.cuda, usable=list(_cuda_devices().values()))


@handles(QueueDevicesRequest)
def queue_devices(request: QueueDevicesRequest, progress: Progress) -> list[str]:
    experiment = request.experiment
    first = choose_device(experiment.train.device)
    takes_any_gpu = experiment.train.device in ("auto", "cuda") or experiment.is_distributed
    if first.type == "cuda" and takes_any_gpu:
        return list(_cuda_devices())[first.index :]
    return [str(first)]


@handles(PlacementRequest)
def placement(request: PlacementRequest, progress: Progress) -> Placement:
    experiment = request.experiment
    names = list_devices()
    devices = queue_devices(QueueDevicesRequest(experiment), progress)
    first = device_of_rank(experiment, 0)
    machine = describe_machine(first)
    if not experiment.is_distributed:
        devices = [device for device in devices if names[device] == machine["device_name"]]
    hardware = Hardware(
        processor=machine["processor"],
        instruction_set=machine["instruction_set"],
        device_name=machine["device_name"],
        cuda=machine["cuda"],
        threads=choose_threads(experiment.train.threads),
        ranks=rank_count(experiment),
    )
    return Placement(hardware=hardware, devices=devices)


@handles(RankCountRequest)
def count_ranks(request: RankCountRequest, progress: Progress) -> int:
    return rank_count(request.experiment)


@handles(ResourcesRequest)
def resources(request: ResourcesRequest, progress: Progress) -> Resources:
    experiment = request.experiment
    task = task_for(experiment, progress)
    device = choose_device(experiment.train.device)
    train_state = make_train_state(task, make_models(task, load=False), device)
    if device.type == "cuda":
        free_bytes, _ = torch.cuda.mem_get_info(device)
    else:
        free_bytes = free_host_bytes()
    loader, _ = choose(task.dataset)
    return Resources(
        loader=loader,
        cores=usable_cores(),
        free_bytes=free_bytes,
        needs_pairs=needs_pairs(experiment.train, task.dataset, train_state),
    )


def _cuda_devices() -> dict[str, str]:
    return {device: name for device, name in list_devices().items() if device.startswith("cuda")}

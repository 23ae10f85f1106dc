"""What the processes of one run do together. A run of one process has nobody to ask."""

from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import distributed, nn

from workbench_core.backend.tasks.base import Tally
from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY

T = TypeVar("T")


class Ranks:
    """Every rank must make the same calls in the same order."""

    def __init__(self, rank: int = 0, count: int = 1, local: int = 0, joined: bool = False) -> None:
        self.rank, self.count, self.local = rank, count, local
        self.joined = joined
        """Whether there is a process group, which may hold one rank."""

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def all_reduce(self, *numbers: int) -> list[int]:
        """Added up on the CPU, so that no GPU is waited for."""
        if self.count == 1:
            return list(numbers)
        sums = torch.tensor(numbers)
        distributed.all_reduce(sums)
        return sums.tolist()

    def gather(self, value: T) -> list[T]:
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def pool(self, items: list[T]) -> list[T]:
        """Every rank's items. Cheap when, as mostly, nobody has any."""
        if self.count == 1 or not self.all_reduce(len(items))[0]:
            return items
        return [item for each in self.gather(items) for item in each]

    def broadcast(self, value: T) -> T:
        """Rank 0's value."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def add_up(self, tallies: dict[str, Tally]) -> dict[str, Tally]:
        """On the device, in one exchange."""
        if self.count == 1:
            return tallies
        device = next(iter(tallies.values())).sum.device
        numbers = [number for tally in tallies.values() for number in tally]
        sums = torch.stack(
            [torch.as_tensor(n, dtype=torch.float64, device=device) for n in numbers]
        )
        distributed.all_reduce(sums)
        return {name: Tally(*pair) for name, pair in zip(tallies, sums.view(-1, 2), strict=True)}

    def share_buffers(self, models: Iterable[nn.Module]) -> None:
        """Give every rank the running statistics of rank 0, which are the ones that get saved."""
        if self.count > 1:
            for buffer in (buffer for model in models for buffer in model.buffers()):
                shared = buffer.contiguous()
                distributed.broadcast(shared, 0)
                buffer.copy_(shared)


def ranks_to_start(options: Ddp, device: torch.device) -> int:
    """How many ranks to start on this machine. Refuses what would fail once they had started."""
    key = DISTRIBUTED_KEY
    if not distributed.is_available():
        raise InputError("This build of torch has no torch.distributed. Switch DDP off.", key)
    if device.type == "mps":
        raise InputError(
            "DDP cannot use an Apple GPU. Set train.device to cpu, or switch DDP off.", key
        )
    if device.type == "cpu":
        if options.devices:
            raise InputError(
                f"{key}.devices lists GPUs, but this run is on the CPU. Empty it.", f"{key}.devices"
            )
        return 2 if options.ranks == "auto" else options.ranks
    return ranks_on_gpus(options, len(options.devices) or torch.cuda.device_count() - device.index)


def ranks_on_gpus(options: Ddp, gpus: int) -> int:
    if options.ranks == "auto":
        return gpus
    if options.ranks > gpus:
        key = f"{DISTRIBUTED_KEY}.ranks"
        raise InputError(
            f"NCCL needs a GPU for each rank: {options.ranks} ranks, {gpus} GPUs. Lower {key}, "
            "or set train.device to cpu.",
            key,
        )
    return options.ranks

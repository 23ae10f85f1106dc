"""How the processes of one run communicate. With a single process, nothing is sent."""

from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

from workbench_core.backend.tasks.base import Tally
from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY

T = TypeVar("T")


class Ranks:
    """The collective operations of a run. Every rank must make the same calls in the same order."""

    def __init__(self, rank: int = 0, count: int = 1, local: int = 0, joined: bool = False) -> None:
        self.rank = rank
        self.count = count
        self.local = local
        """This rank's number among those on its own machine."""
        self.joined = joined
        """Whether there is a process group, which may hold a single rank."""

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def all_reduce(self, *numbers: int) -> list[int]:
        """Sum each number over the ranks. This runs on the CPU, so it never waits for a GPU."""
        if self.count == 1:
            return list(numbers)
        sums = torch.tensor(numbers, dtype=torch.int64)
        distributed.all_reduce(sums)
        return sums.tolist()

    def any(self, condition: bool) -> bool:
        """Whether the condition holds on any rank."""
        return self.all_reduce(condition)[0] > 0

    def barrier(self) -> None:
        """Wait until every rank has come this far."""
        self.all_reduce(0)

    def gather(self, value: T) -> list[T]:
        """Give every rank the values of all ranks, in the order of the ranks."""
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def gather_lists(self, items: list[T]) -> list[T]:
        """Give every rank the items of all ranks. This is cheap when all the lists are empty."""
        if self.count == 1 or not self.any(len(items) > 0):
            return items
        return [item for of_one_rank in self.gather(items) for item in of_one_rank]

    def broadcast(self, value: T) -> T:
        """Give every rank the value of rank 0."""
        holder = [value]
        if self.count > 1:
            distributed.broadcast_object_list(holder)
        return holder[0]

    def all_reduce_tallies(self, tallies: dict[str, Tally]) -> dict[str, Tally]:
        """Sum the tallies over the ranks, on the device and in one exchange."""
        if self.count == 1:
            return tallies
        device = next(iter(tallies.values())).sum.device
        numbers = [number for tally in tallies.values() for number in tally]
        sums = torch.stack([_as_double(number, device) for number in numbers])
        distributed.all_reduce(sums)
        return {name: Tally(*pair) for name, pair in zip(tallies, sums.view(-1, 2), strict=True)}

    def broadcast_buffers(self, models: Iterable[nn.Module]) -> None:
        """Give every rank the running statistics of rank 0, which are the ones that get saved."""
        if self.count == 1:
            return
        for model in models:
            for buffer in model.buffers():
                shared = buffer.contiguous()
                distributed.broadcast(shared, 0)
                buffer.copy_(shared)


def _as_double(number: Tensor | int, device: torch.device) -> Tensor:
    if isinstance(number, Tensor):
        return number.double()
    # `torch.tensor` would copy the number from the host, and wait for the GPU to take it.
    return torch.full((), number, dtype=torch.float64, device=device)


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
    gpus = len(options.devices) or torch.cuda.device_count() - device.index
    return ranks_on_gpus(options, gpus)


def ranks_on_gpus(options: Ddp, gpus: int) -> int:
    """How many ranks to start, given that each needs one of that many GPUs to itself."""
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

"""Averages gradients over the ranks with DistributedDataParallel. The engine starts the ranks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import layers_of
from workbench_core.backend.tasks.base import Phase
from workbench_core.backend.tricks import sync_norm
from workbench_core.backend.tricks.base import Code, Trick, source_of
from workbench_core.backend.tricks.dry_run import try_out
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.layer_names import list_names


def rank_count(options: declared.Ddp, device: torch.device) -> int:
    """How many ranks to start on this machine. Refuses what would fail once they had started."""
    if not distributed.is_available():
        raise InputError(
            "This build of torch has no torch.distributed. Switch DDP off.", "tricks.ddp"
        )
    if device.type == "mps":
        raise InputError(
            "DDP cannot use an Apple GPU. Set train.device to cpu, or switch DDP off.", "tricks.ddp"
        )
    if device.type == "cpu":
        if options.devices:
            raise InputError(
                "tricks.ddp.devices lists GPUs, but this run is on the CPU. Empty it.",
                "tricks.ddp.devices",
            )
        return 2 if options.ranks == "auto" else options.ranks
    return ranks_on_gpus(options, len(options.devices) or torch.cuda.device_count() - device.index)


def ranks_on_gpus(options: declared.Ddp, gpus: int) -> int:
    if options.ranks != "auto" and options.ranks > gpus:
        raise InputError(
            f"NCCL needs a GPU for each rank: {options.ranks} ranks, {gpus} GPUs. Lower "
            "tricks.ddp.ranks, or set train.device to cpu.",
            "tricks.ddp.ranks",
        )
    return gpus if options.ranks == "auto" else options.ranks


class _Routed(nn.Module):
    """Shows DDP the model's weights, while calls go to what other tricks made of the model."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.forward = lambda *inputs: call(*inputs)


class Ddp(Trick[declared.Ddp]):
    def unsupported_reason(self) -> str | None:
        if not self.train_state.ranks.joined:
            rank_count(self.options, self.device)
        return None

    def warning(self) -> str | None:
        norms = {
            n: m
            for n, m in layers_of(self.train_state.models)
            if isinstance(m, nn.modules.batchnorm._BatchNorm)
        }
        if self.options.sync_batch_norm and not norms:
            return "SyncBatchNorm has no effect: the model has no BatchNorm."
        own = [
            name for name, norm in norms.items() if not type(norm).__module__.startswith("torch.")
        ]
        if self.options.sync_batch_norm and own:
            return (
                f"SyncBatchNorm leaves these special kinds of BatchNorm alone: {list_names(own)}."
            )
        return None

    def code(self) -> Code:
        lines: Code = {
            "start": 'distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")\n'
            "rank, world_size = distributed.get_rank(), distributed.get_world_size()",
            "replicate": "replicate = partial(DistributedDataParallel"
            + ", find_unused_parameters=True" * self._leaves_weights_unused()
            + ")\nnet = replicate(net)",
            "exchange": "with nullcontext() if last else net.no_sync():",
            "end": "distributed.destroy_process_group()",
        }
        if self.options.sync_batch_norm:
            parts = sync_norm.SumOverRanks, sync_norm.CpuSyncBatchNorm, sync_norm.sync_batch_norms
            lines |= {"helpers": source_of(*parts), "model": "sync_batch_norms(model, device)"}
        return lines

    def apply(self) -> None:
        # DDP re-sorts its buckets after one step, unless it looks for unused weights. Three
        # ranks add in the buckets' order, so a resumed run would differ in its last bits.
        steady = self.device.type == "cpu" and self.train_state.ranks.count > 2
        self._find_unused = steady or self._leaves_weights_unused()
        if self.options.sync_batch_norm:
            for model in self.train_state.models.values():
                sync_norm.sync_batch_norms(model, self.device)
        self.train_state.exchange = self._exchange
        self._revision = -1
        self._replicas: dict[str, DistributedDataParallel] = {}
        self._skipped = 0

    def start(self, total_steps: int) -> None:
        self._calls = dict(self.train_state.forward)

    def choices(self) -> dict[str, Any]:
        return {"ranks": self.train_state.ranks.count}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self._revision == self.train_state.revision:
            return
        self._revision = self.train_state.revision
        self.close()  # The old wrappers' hooks go with them.
        for name, model in self.train_state.models.items():
            if any(parameter.requires_grad for parameter in model.parameters()):
                routed = _Routed(model, self._calls[name])
                self._replicas[name] = DistributedDataParallel(
                    routed, find_unused_parameters=self._find_unused
                )
        self.train_state.forward |= self._replicas

    def finish(self) -> None:
        self._compare()

    def after_step(self, step: int) -> None:
        if not self.evidence:
            self._compare()

    def state_dict(self) -> dict[str, Any]:
        return {"skipped": self._skipped}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._skipped = state["skipped"]

    def close(self) -> None:
        self.train_state.forward |= {name: self._calls[name] for name in self._replicas}
        self._replicas.clear()

    @contextmanager
    def _exchange(self, phase: Phase, last: bool) -> Iterator[None]:
        self._skipped += not last
        with ExitStack() as stack:
            for name, replica in self._replicas.items():
                if not (last and name in phase.trains):
                    stack.enter_context(replica.no_sync())
            yield

    def _compare(self) -> None:
        ranks = self.train_state.ranks
        sums = ranks.gather(
            str([p.detach().double().sum().item() for p in self.train_state.parameters()])
        )
        layers = (layer for _, layer in layers_of(self.train_state.models))
        self.prove(
            ranks.count > 1 and len(set(sums)) == 1,
            "There was only one rank." if ranks.count == 1 else "The ranks' weights differ.",
            ranks=ranks.count,
            backend="nccl" if self.device.type == "cuda" else "gloo",
            weights_equal_on_all_ranks=len(set(sums)) == 1,
            exchanges_saved_by_no_sync=self._skipped,
            sync_batch_norms=sum(
                isinstance(layer, nn.SyncBatchNorm | sync_norm.CpuSyncBatchNorm) for layer in layers
            ),
        )

    def _leaves_weights_unused(self) -> bool:
        if self.options.find_unused != "auto":
            return self.options.find_unused == "on"
        if any(spec.python_files() for spec in self.task.experiment.models.values()):
            return True
        models = self.train_state.models.items()
        return any(
            len(try_out(model, self.task.example(name))[2:]) < len(list(model.parameters()))
            for name, model in models
        )

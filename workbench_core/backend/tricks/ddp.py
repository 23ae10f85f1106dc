"""Distributed data-parallel training. The engine starts the ranks before it applies this trick."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, TypedDict

from pydantic import JsonValue
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.tasks.base import Phase
from workbench_core.backend.training.ranks import ranks_to_start
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.backend.tricks.dry_run import dry_run
from workbench_core.backend.tricks.sync_batch_norm import (
    CpuSyncBatchNorm,
    SumOverRanks,
    sync_batch_norms,
)
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names

_IMPORT_DISTRIBUTED = "from torch import distributed"


class DdpState(TypedDict):
    """The number of gradient exchanges that `no_sync` has saved."""

    skipped: int


class _WithForward(nn.Module):
    """Gives DDP a model's weights, but calls what other tricks made of the model."""

    def __init__(self, model: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        # The lambda keeps a `forward` that is itself a module from becoming a second child.
        self.forward = lambda *inputs: forward(*inputs)


class Ddp(Trick[trick_options.Ddp, DdpState]):
    """Averages the gradients over all ranks with `DistributedDataParallel`."""

    def unsupported_reason(self) -> str | None:
        if not self.train_state.ranks.joined:
            ranks_to_start(self.options, self.device)  # It raises if they could not start.
        return None

    def warning(self) -> str | None:
        if not self.options.sync_batch_norm:
            return None
        norms = {
            name: type(layer)
            for name, layer in layers_of(self.train_state.models)
            if isinstance(layer, nn.modules.batchnorm._BatchNorm)
        }
        if not norms:
            return "SyncBatchNorm has no effect: the model has no BatchNorm."
        special = [name for name, kind in norms.items() if not kind.__module__.startswith("torch.")]
        if special:
            names = list_names(special)
            return f"SyncBatchNorm leaves these special kinds of BatchNorm alone: {names}."
        return None

    def code(self) -> Code:
        replicate = "DistributedDataParallel"
        imports: tuple[str, ...] = ("from torch.nn.parallel import DistributedDataParallel",)
        if self._may_leave_weights_unused():
            replicate = f"partial({replicate}, find_unused_parameters=True)"
            imports += ("from functools import partial",)
        code: Code = {
            "start": Snippet(
                'distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")\n'
                "rank = distributed.get_rank()\n"
                "world_size = distributed.get_world_size()",
                imports=(_IMPORT_DISTRIBUTED,),
            ),
            "replicate": Snippet(
                f"replicate = {replicate}\nnet = replicate(net)", imports=imports, reads=("net",)
            ),
            "exchange": Snippet(
                "with nullcontext() if last else net.no_sync():",
                imports=("from contextlib import nullcontext",),
                reads=("net",),
            ),
            "end": Snippet("distributed.destroy_process_group()", imports=(_IMPORT_DISTRIBUTED,)),
        }
        if self.options.sync_batch_norm:
            code["model"] = Snippet(
                "sync_batch_norms(model, device)",
                helpers=(SumOverRanks, CpuSyncBatchNorm, sync_batch_norms),
            )
        return code

    def apply(self) -> None:
        # DDP reorders its buckets after one step, unless it looks for unused weights. With three
        # or more CPU ranks that order decides the rounding, so a resumed run would differ.
        needs_fixed_buckets = self.device.type == "cpu" and self.train_state.ranks.count > 2
        self._find_unused = needs_fixed_buckets or self._may_leave_weights_unused()
        if self.options.sync_batch_norm:
            for model in self.train_state.models.values():
                sync_batch_norms(model, self.device)
        self.train_state.gradient_sync = self._exchange
        self._wrapped_revision: int | None = None
        self._wrappers: dict[str, DistributedDataParallel] = {}
        self._exchanges_skipped = 0

    def start(self, total_steps: int) -> None:
        self._unwrapped = dict(self.train_state.forward)

    def choices(self) -> dict[str, JsonValue]:
        return {"ranks": self.train_state.ranks.count}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        # DDP exchanges only the weights that were trainable when it wrapped the model.
        if self._wrapped_revision != self.train_state.revision:
            self._wrapped_revision = self.train_state.revision
            self._unwrap()
            self._wrap()

    def after_step(self, step: int) -> None:
        if not self.evidence:
            self._compare_ranks()

    def finish(self) -> None:
        self._compare_ranks()

    def state_dict(self) -> DdpState:
        return {"skipped": self._exchanges_skipped}

    def load_state_dict(self, state: DdpState) -> None:
        self._exchanges_skipped = state["skipped"]

    def close(self) -> None:
        self._unwrap()

    def _wrap(self) -> None:
        for name, model in self.train_state.models.items():
            if any(parameter.requires_grad for parameter in model.parameters()):
                self._wrappers[name] = DistributedDataParallel(
                    _WithForward(model, self._unwrapped[name]),
                    find_unused_parameters=self._find_unused,
                )
        self.train_state.forward |= self._wrappers

    def _unwrap(self) -> None:
        """Drop every reference to the wrappers, which also removes their hooks."""
        for name in self._wrappers:
            self.train_state.forward[name] = self._unwrapped[name]
        self._wrappers.clear()

    @contextmanager
    def _exchange(self, phase: Phase, is_last: bool) -> Iterator[None]:
        """Exchange gradients only in a step's last micro-batch, and only for the phase's models."""
        if not is_last:
            self._exchanges_skipped += 1
        with ExitStack() as stack:
            for name, wrapper in self._wrappers.items():
                if not is_last or name not in phase.trains:
                    stack.enter_context(wrapper.no_sync())
            yield

    def _compare_ranks(self) -> None:
        ranks = self.train_state.ranks
        sums = [weight.detach().double().sum().item() for weight in self.train_state.parameters()]
        weights_equal = len(set(ranks.gather(str(sums)))) == 1  # As text, NaN equals NaN.
        synchronised_norms = sum(
            isinstance(layer, nn.SyncBatchNorm | CpuSyncBatchNorm)
            for _, layer in layers_of(self.train_state.models)
        )
        self.prove(
            ranks.count > 1 and weights_equal,
            "There was only one rank." if ranks.count == 1 else "The ranks' weights differ.",
            ranks=ranks.count,
            backend="nccl" if self.device.type == "cuda" else "gloo",
            weights_equal_on_all_ranks=weights_equal,
            exchanges_saved_by_no_sync=self._exchanges_skipped,
            sync_batch_norms=synchronised_norms,
        )

    def _may_leave_weights_unused(self) -> bool:
        if self.options.find_unused != "auto":
            return self.options.find_unused == "on"
        if any(spec.python_files() for spec in self.experiment.models.values()):
            return True  # A user's code may skip layers at random, which one pass would miss.
        for name, model in self.train_state.models.items():
            gradients = dry_run(model, self.task.example(name)).gradients
            if len(gradients) < len(list(model.parameters())):
                return True
        return False

"""Training with `torch.compile`."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypedDict

import torch
from torch._dynamo.exc import TorchDynamoException
from torch._dynamo.utils import counters

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.input_group import tensors_of
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.client.compiler import compiler_name, find_compiler
from workbench_core.errors import first_line
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.trick_queries import has_trait
from workbench_core.spec.catalog.trick_traits import Trait

_WITHOUT_CUDA_GRAPHS = {"reduce-overhead": "default", "max-autotune": "max-autotune-no-cudagraphs"}
"""For each mode that uses CUDA graphs, the nearest mode that does not."""
_DEFAULT_POOL = (0, 0)
"""The id of the memory pool that CUDA's allocator uses outside CUDA graphs."""


class _CompileArguments(TypedDict):
    mode: str
    fullgraph: bool
    dynamic: bool


class Compile(Trick[trick_options.Compile]):
    """Compiles the models that the step calls. If compiling fails, they run eagerly."""

    def unsupported_reason(self) -> str | None:
        if self.device.type == "cuda" and find_spec("triton") is None:
            package = "triton-windows" if sys.platform == "win32" else "triton"
            return f"Compiling for a GPU needs Triton. Install the '{package}' package."
        if self.device.type == "cpu" and find_compiler() is None:
            return f"No C++ compiler was found ('{compiler_name()}'). Install one, or set CXX."
        return None

    def warning(self) -> str | None:
        distribution = self.experiment.distribution
        if self.device.type == "cpu" and distribution is not None and distribution.sync_batch_norm:
            return "On a CPU, torch cannot trace SyncBatchNorm, so little or nothing is compiled."
        mode = self.options.mode
        if mode in _WITHOUT_CUDA_GRAPHS and self.device.type != "cuda":
            nearest = _WITHOUT_CUDA_GRAPHS[mode]
            return f"'{mode}' needs CUDA graphs; here it is the same as '{nearest}'."
        if self._mode != mode:
            return (
                "CUDA graphs overwrite the gradients that accumulation, a forgotten zero_grad, or "
                f"zero_grad without set_to_none would keep. So this runs as '{self._mode}'."
            )
        return None

    @property
    def _mode(self) -> str:
        tricks = self.experiment.tricks
        accumulates = has_trait(tricks, Trait.SPLITS_STEP) or has_trait(
            tricks, Trait.KEEPS_GRADIENTS
        )
        reuses_gradients = accumulates or not has_trait(tricks, Trait.FREES_GRADIENTS)
        if self.device.type == "cuda" and reuses_gradients:
            return _WITHOUT_CUDA_GRAPHS.get(self.options.mode, self.options.mode)
        return self.options.mode

    @property
    def _uses_cuda_graphs(self) -> bool:
        return self.device.type == "cuda" and self._mode in _WITHOUT_CUDA_GRAPHS

    @property
    def _arguments(self) -> _CompileArguments:
        # `dynamic` is never None. Which graph runs would then depend on the batches seen so far,
        # and a resumed run would differ in its last bits.
        return {"mode": self._mode, "fullgraph": self.options.fullgraph, "dynamic": self._dynamic}

    @property
    def _dynamic(self) -> bool:
        """A graph for each length would soon pass torch's limit, after which it runs eagerly."""
        return self.options.dynamic or self.task.batches_vary_in_length

    def code(self) -> Code:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._arguments.items())
        return {"wrap": Snippet(f"net = torch.compile(net, {arguments})", reads=("net",))}

    def apply(self) -> None:
        self._signatures_seen: set[tuple[object, ...]] = set()
        self._failed = False
        self._compiling_since: float | None = None
        torch.compiler.reset()
        _put_compiler_on_path()
        for name, eager in self.train_state.forward.items():
            compiled = torch.compile(eager, **self._arguments)
            self.train_state.forward[name] = partial(self._forward, name, compiled, eager)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self._uses_cuda_graphs:
            torch.compiler.cudagraph_mark_step_begin()

    def after_step(self, step: int) -> None:
        # The clock stops only here, because the backward pass is compiled when it first runs.
        if self._compiling_since is not None and not self._failed:
            seconds = time.perf_counter() - self._compiling_since
            total = self.number_so_far("compile_seconds") + seconds
            self.evidence["compile_seconds"] = round(total, 1)
        self._compiling_since = None

    def bytes_held_later(self) -> int:
        """CUDA graphs keep their activations in pools of their own, so a replay allocates none."""
        if not self._uses_cuda_graphs:
            return 0
        return sum(
            segment["total_size"]
            for segment in torch.cuda.memory_snapshot()
            if segment["device"] == self.device.index
            and tuple(segment["segment_pool_id"]) != _DEFAULT_POOL
        )

    def close(self) -> None:
        if self._uses_cuda_graphs:
            torch.compiler.reset()  # This frees the pools, which `empty_cache` leaves alone.

    def _forward(
        self, name: str, compiled: Callable[..., Any], eager: Callable[..., Any], *inputs: Any
    ) -> Any:
        """Call the compiled model, and watch the compiler whenever the input shapes are new."""
        if self._failed:
            return eager(*inputs)
        values = (*tensors_of(inputs[0]), *inputs[1:])
        shapes = [getattr(value, "shape", None) for value in values]
        signature = (name, self.train_state.revision, *shapes)
        if signature in self._signatures_seen:
            return compiled(*inputs)
        if not (self._dynamic and self._signatures_seen):  # A dynamic graph serves new shapes too.
            self.sink.announce("compiling")
        self._signatures_seen.add(signature)
        graphs_before, breaks_before = _graphs_and_breaks()
        started = time.perf_counter()
        try:
            outputs = compiled(*inputs)
        except TorchDynamoException as error:
            self._failed = True
            self.effective = False
            self.evidence["reason"] = f"Compiling failed, so it ran eagerly: {first_line(error)}"
            return eager(*inputs)
        graphs, breaks = _graphs_and_breaks()
        if graphs > graphs_before and self._compiling_since is None:
            self._compiling_since = started
        self._add_to_evidence(graphs - graphs_before, breaks - breaks_before)
        return outputs

    def _add_to_evidence(self, new_graphs: int, new_breaks: int) -> None:
        graphs = self.count_so_far("graphs") + new_graphs
        breaks = self.count_so_far("graph_breaks") + new_breaks
        if breaks:
            reason = (
                "torch captured no graph: something that it cannot trace, such as SyncBatchNorm "
                "on a CPU, interrupts each one."
            )
        else:
            reason = "torch captured no graph. Is TORCHDYNAMO_DISABLE set?"
        seconds = self.number_so_far("compile_seconds")
        self.prove(graphs > 0, reason, graphs=graphs, graph_breaks=breaks, compile_seconds=seconds)


def _put_compiler_on_path() -> None:
    """Let torch, which looks only on the PATH, use a C++ compiler that was found elsewhere."""
    compiler = find_compiler()
    if compiler and compiler != shutil.which(compiler_name()):
        folders = [str(Path(compiler).parent), os.environ.get("PATH", os.defpath)]
        os.environ["PATH"] = os.pathsep.join(folders)


def _graphs_and_breaks() -> tuple[int, int]:
    """How many graphs torch has captured in this process, and how many graph breaks it met."""
    return counters["stats"]["unique_graphs"], sum(counters["graph_break"].values())

"""Runs the training step's models through `torch.compile`, or eagerly if that fails."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch._dynamo.exc import TorchDynamoException
from torch._dynamo.utils import counters

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.client.compiler import compiler_name, find_compiler
from workbench_core.errors import first_line
from workbench_core.spec.catalog import trick_options as declared

_WITHOUT_GRAPHS = {"reduce-overhead": "default", "max-autotune": "max-autotune-no-cudagraphs"}


class Compile(Trick[declared.Compile]):
    def unsupported_reason(self) -> str | None:
        if self.device.type == "cuda":
            if find_spec("triton") is None:
                return "Compiling for a GPU needs Triton. Install the 'triton' package."
        elif self.device.type == "cpu" and find_compiler() is None:
            return f"No C++ compiler was found ('{compiler_name()}'). Install one, or set CXX."
        return None

    def warning(self) -> str | None:
        ddp = self.task.experiment.tricks.get("ddp")
        if self.device.type == "cpu" and getattr(ddp, "sync_batch_norm", False):
            return "On a CPU, torch cannot trace SyncBatchNorm, so little or nothing is compiled."
        if (mode := self.options.mode) in _WITHOUT_GRAPHS and self.device.type != "cuda":
            return f"'{mode}' needs CUDA graphs; here it is the same as '{_WITHOUT_GRAPHS[mode]}'."
        if self._mode != mode:
            return (
                "CUDA graphs overwrite gradients that accumulation, or zero_grad without "
                f"set_to_none, would keep. So this runs as '{self._mode}'."
            )
        return None

    @property
    def _mode(self) -> str:
        tricks = self.task.experiment.tricks
        if self.device.type == "cuda" and ("accumulation" in tricks or "set_to_none" not in tricks):
            return _WITHOUT_GRAPHS.get(self.options.mode, self.options.mode)
        return self.options.mode

    @property
    def _arguments(self) -> dict[str, Any]:
        # Never dynamic=None: which graph runs would then depend on the batches seen so far,
        # and a resumed run would differ in its last bits.
        return self.options.to_table() | {"mode": self._mode}

    def code(self) -> Code:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self._arguments.items())
        return {"wrap": f"net = torch.compile(net, {arguments})"}

    def apply(self) -> None:
        self._shapes_seen: set[tuple[Any, ...]] = set()
        self._failed = False
        self._began: float | None = None
        torch.compiler.reset()
        if (compiler := find_compiler()) and compiler != shutil.which(compiler_name()):
            folders = str(Path(compiler).parent), os.environ.get("PATH", os.defpath)
            os.environ["PATH"] = os.pathsep.join(folders)  # Where torch looks for it.
        for name, eager in self.train_state.forward.items():
            compiled = torch.compile(eager, **self._arguments)
            self.train_state.forward[name] = partial(self._call, name, compiled, eager)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self._mode in _WITHOUT_GRAPHS:
            torch.compiler.cudagraph_mark_step_begin()

    def after_step(self, step: int) -> None:
        if self._began is not None and not self._failed:  # The backward pass compiles on first use.
            seconds = self.evidence.get("compile_seconds", 0) + time.perf_counter() - self._began
            self.evidence["compile_seconds"] = round(seconds, 1)
        self._began = None

    def _call(
        self, name: str, compiled: Callable[..., Any], eager: Callable[..., Any], *inputs: Any
    ) -> Any:
        if self._failed:
            return eager(*inputs)
        shapes = (name, self.train_state.revision, *(getattr(x, "shape", None) for x in inputs))
        if shapes in self._shapes_seen:
            return compiled(*inputs)
        self._shapes_seen.add(shapes)
        self.sink.announce("compiling")
        before, start = _compiler_counts(), time.perf_counter()
        try:
            outputs = compiled(*inputs)
        except TorchDynamoException as error:
            self._failed, self.effective = True, False
            self.evidence["reason"] = f"Compiling failed, so it ran eagerly: {first_line(error)}"
            return eager(*inputs)
        counts = {key: self.count(key, n - before[key]) for key, n in _compiler_counts().items()}
        if counts["graphs"] > self.count("graphs", 0):
            self._began = self._began or start
        self.prove(
            counts["graphs"],
            "torch captured no graph: something that it cannot trace, such as SyncBatchNorm on a "
            "CPU, interrupts each one."
            if counts["graph_breaks"]
            else "torch captured no graph. Is TORCHDYNAMO_DISABLE set?",
            **counts,
            compile_seconds=self.evidence.get("compile_seconds", 0),
        )
        return outputs


def _compiler_counts() -> dict[str, int]:
    breaks = sum(counters["graph_break"].values())
    return {"graphs": counters["stats"]["unique_graphs"], "graph_breaks": breaks}

"""Runs the training step's models through `torch.compile`, or eagerly if that fails."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch._dynamo.exc import TorchDynamoException
from torch._dynamo.utils import counters

from workbench_core.catalog import tricks as declared
from workbench_core.errors import first_line
from workbench_core.tricks.base import Place, Trick


class Compile(Trick[declared.Compile]):
    def obstacle(self) -> str | None:
        if self.device.type == "cuda":
            if find_spec("triton") is None:
                return "Compiling for a GPU needs Triton. Install the 'triton' package."
        elif self.device.type == "cpu":
            usual = {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
            compiler = os.environ.get("CXX", usual)
            if shutil.which(compiler) is None:
                return f"No C++ compiler was found ('{compiler}'). Install one, or set CXX."
        return None

    def caution(self) -> str | None:
        if self.device.type != "cuda" and self.options.mode == "reduce-overhead":
            return "'reduce-overhead' needs CUDA graphs; here it is the same as 'default'."
        return None

    def code(self) -> dict[Place, str]:
        return {"model": f'model = torch.compile(model, mode="{self.options.mode}", dynamic=False)'}

    def apply(self) -> None:
        self._shapes_seen: set[tuple[Any, ...]] = set()
        self._failed = False
        torch.compiler.reset()
        for name, eager in self.rig.forward.items():
            # Static shapes: with dynamic ones, which graph runs depends on the batches seen
            # so far, and a resumed run would differ in its last bits.
            compiled = torch.compile(eager, mode=self.options.mode, dynamic=False)
            self.rig.forward[name] = partial(self._call, name, compiled, eager)

    def _call(
        self, name: str, compiled: Callable[..., Any], eager: Callable[..., Any], *inputs: Any
    ) -> Any:
        if self._failed:
            return eager(*inputs)
        shapes = (name, *(getattr(x, "shape", None) for x in inputs))
        if shapes in self._shapes_seen:
            return compiled(*inputs)
        self._shapes_seen.add(shapes)
        self.outlet.announce("compiling")
        before, start = _compiler_counts(), time.perf_counter()
        try:
            outputs = compiled(*inputs)
        except TorchDynamoException as error:
            self._failed, self.effective = True, False
            self.evidence["reason"] = f"Compiling failed, so it ran eagerly: {first_line(error)}"
            return eager(*inputs)
        added = {key: count - before[key] for key, count in _compiler_counts().items()}
        added["compile_seconds"] = time.perf_counter() - start
        self.evidence = {k: round(self.evidence.get(k, 0) + n, 1) for k, n in added.items()}
        self.effective = self.evidence["graphs"] > 0
        if not self.effective:
            self.evidence["reason"] = "torch captured no graph. Is TORCHDYNAMO_DISABLE set?"
        return outputs


def _compiler_counts() -> dict[str, float]:
    breaks = sum(counters["graph_break"].values())
    return {"graphs": counters["stats"]["unique_graphs"], "graph_breaks": breaks}

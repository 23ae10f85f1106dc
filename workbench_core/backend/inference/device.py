"""Chooses the device that a trained model is used on, and keeps the CPU to fall back on."""

import gc
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from workbench_core.backend.data.input_group import InputGroup
from workbench_core.backend.engine.hardware import choose_device, prepare_gpu
from workbench_core.errors import InputError, TrickbenchError, first_line
from workbench_core.spec.experiment.remedies import is_out_of_memory

CPU = torch.device("cpu")
_GPU_NAME = re.compile(r"cuda(:\d+)?|mps")

ResultT = TypeVar("ResultT")


class InferenceDevice:
    """Keeps models on the device that was asked for, until `close` puts them back on the CPU.

    If that GPU is absent or full, or cannot run the models, the work goes on on the CPU.
    """

    def __init__(self, wanted: str = "cpu", models: Iterable[nn.Module] = ()) -> None:
        """`wanted` is like `train.device`. Raises `InputError` if it is no name of a device."""
        self.current = CPU
        self.warning: str | None = None
        """Why the CPU has taken the place of a GPU, if it has."""
        self._models = list(models)
        if wanted != "cpu":
            self._take(wanted)

    def run(self, work: Callable[[torch.device], ResultT]) -> ResultT:
        """Calls `work` with the models' device. If it fails on a GPU, the CPU repeats it."""
        if self.current != CPU:
            try:
                return work(self.current)
            except TrickbenchError:
                raise
            except Exception as error:  # If the GPU was not the cause, the CPU raises it again.
                self.warning = _describe_fallback(error, self.current)
            # This is outside the `except` block, whose traceback would keep the tensors alive.
            self.close()
        return work(CPU)

    def call(self, model: Callable[..., Any], *inputs: Any) -> Any:
        """Calls one of the models with tensors on the CPU, and returns its outputs there."""

        def forward(device: torch.device) -> Any:
            if device == CPU:
                return model(*inputs)
            return _moved(model(*_moved(inputs, device)), CPU)

        return self.run(forward)

    def close(self) -> None:
        """Frees the GPU's memory, since the service lives on and a run may need it next."""
        gpu, self.current = self.current, CPU
        if gpu != CPU:
            self._move_models(CPU)
            gc.collect()
            torch.get_device_module(gpu).empty_cache()

    def _take(self, wanted: str) -> None:
        try:
            self.current = choose_device(wanted, "device")
        except InputError:
            if not _GPU_NAME.fullmatch(wanted):
                raise
            self.warning = f"This machine has no {wanted}, so the CPU was used."
        self.run(self._move_models)

    def _move_models(self, device: torch.device) -> None:
        if device.type == "cuda":
            prepare_gpu(device)  # This switches TF32 off, so the answers are close to a CPU's.
        for model in self._models:
            model.to(device)


def _moved(tree: Any, device: torch.device) -> Any:
    return tree_map_only((Tensor, InputGroup), lambda each: each.to(device), tree)


def _describe_fallback(error: Exception, gpu: torch.device) -> str:
    if is_out_of_memory(error):
        return f"{gpu} has too little free memory, so the CPU was used."
    return f"The model cannot run on {gpu}, so the CPU was used. The error was: {first_line(error)}"

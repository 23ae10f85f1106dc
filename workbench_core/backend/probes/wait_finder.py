"""Finds the lines of Python at which the host waits for a GPU, or would if the run had one.

A torch function mode sees each call, and recognises those that wait. On a CPU it also follows
which tensors would lie on the GPU. On CUDA, torch's sync debug mode adds any other wait.
"""

import inspect
import linecache
import threading
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakTensorKeyDictionary

from workbench_core.locations import PACKAGE

_TORCH = Path(torch.__file__).parent
_WARNINGS = inspect.getfile(warnings.simplefilter)
_CUDA_WARNING = "called a synchronizing CUDA operation"


class Cause(Enum):
    """Why a call waits. The value says so to the user, with the usual fix."""

    READ = "Reads a value. Keep it as a tensor, and read it less often."
    BRANCH = "Branches on a tensor. Use torch.where, or drop the check."
    PRINT = "Prints a tensor. Print less often."
    TO_HOST = "Copies to the CPU. Do the work with torch, on the device."
    TO_DEVICE = "Copies to the device. Make it there, or keep it as a buffer."
    MASK = "Indexes by a mask. Use torch.where or masked_fill."
    HOST_INDEX = "The index is on the CPU. Use a slice, or keep it as a buffer."
    SHAPE = "The result's size depends on the data. Use a mask or topk."
    ERROR_CHECK = "Checks for errors. Use the _ex form, such as linalg.inv_ex."
    OTHER = "CUDA reported a wait. The profiler's trace shows the operator."


_CALLS_THAT_WAIT = {
    Cause.READ: ("item", "tolist", "numpy", "__array__", "__int__", "__float__", "__index__"),
    Cause.BRANCH: ("__bool__", "__contains__", "is_nonzero", "equal", "allclose"),
    Cause.PRINT: ("__repr__", "__format__"),
    Cause.SHAPE: (
        "nonzero",
        "argwhere",
        "masked_select",
        "unique",
        "unique_consecutive",
        "bincount",
        "nms",
    ),
    Cause.ERROR_CHECK: ("inverse", "linalg_inv", "linalg_cholesky", "linalg_solve"),
}
_CAUSES = {name: cause for cause, names in _CALLS_THAT_WAIT.items() for name in names}
_MOVES = ("to", "cpu", "cuda", "type_as")
_FROM_DATA = ("tensor", "as_tensor", "asarray")


class Wait(NamedTuple):
    """A line that waits, and why."""

    file: str
    line: int
    cause: Cause

    @property
    def place(self) -> str:
        """The file with its folder, and the line's number, as in `models/net.py:12`."""
        return f"{'/'.join(Path(self.file).parts[-2:])}:{self.line}"

    @property
    def source(self) -> str:
        """The line's text. It is empty for code that has no file, such as a notebook's."""
        return linecache.getline(self.file, self.line).strip()


class WaitFinder(TorchFunctionMode):
    """Counts waits by line, inside `watching`. `resident` are the tensors on the run's device."""

    def __init__(self, device: torch.device, resident: Iterable[Tensor]) -> None:
        super().__init__()
        self.waits: Counter[Wait] = Counter()
        self.calls = 0
        self._device = device
        self._resident = WeakTensorKeyDictionary(dict.fromkeys(resident, True))
        self._cause: Cause | None = None
        """Why the call that is under way waits, if that is known."""

    @contextmanager
    def watching(self) -> Iterator[None]:
        # Parts that the user has compiled would otherwise be compiled again, for this mode.
        with torch.compiler.set_stance("force_eager"), self._hearing_from_cuda(), self:
            yield

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        self.calls += 1
        from_device = self._any_on_device([args, kwargs])
        to_device = self._destination(name, args, kwargs)
        if to_device is None:
            to_device = from_device
        self._cause = self._cause_of(name, args, kwargs, from_device, to_device)
        if self._cause is not None:
            self._note(self._cause)
        try:
            result = function(*args, **kwargs)
        finally:
            self._cause = None
        if self._device.type != "cpu":
            return result
        if name in _MOVES and self._any_on_device(args[0]) != to_device:
            result = result.clone()  # On a CPU, a move returns the very same tensor.
        if to_device:
            self._resident.update(dict.fromkeys(_tensors_in(result), True))
        return result

    def _any_on_device(self, values: object) -> bool:
        if self._device.type == "cpu":
            return any(tensor in self._resident for tensor in _tensors_in(values))
        return any(tensor.device.type != "cpu" for tensor in _tensors_in(values))

    def _destination(
        self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> bool | None:
        """Whether the call puts its result on the device. None if it does not say."""
        if name in ("cpu", "cuda"):
            return name == "cuda"
        if name == "copy_":
            return self._any_on_device(args[0])
        target = kwargs.get("device")
        if name in _MOVES and len(args) > 1 and target is None:
            target = args[1]
        if isinstance(target, Tensor):
            return self._any_on_device(target)
        if isinstance(target, torch.device):  # On a CPU, take it for something like `x.device`.
            return target.type == self._device.type
        if isinstance(target, str):
            return torch.device(target).type != "cpu"
        return self._any_on_device(args[0]) if name in _MOVES else None

    def _cause_of(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        from_device: bool,
        to_device: bool,
    ) -> Cause | None:
        if name in (*_MOVES, *_FROM_DATA, "copy_", "new_tensor"):
            source = args[1:2] if name in ("copy_", "new_tensor") else args[:1]
            if self._any_on_device(source) == to_device or kwargs.get("non_blocking"):
                return None
            return Cause.TO_DEVICE if to_device else Cause.TO_HOST
        if not from_device:
            return None
        if name in ("__getitem__", "__setitem__"):
            return self._cause_of_indexing(*args)
        if name == "where" and len(args) + len(kwargs) == 1:
            return Cause.SHAPE
        if name == "repeat_interleave" and "output_size" not in kwargs:
            return Cause.SHAPE if self._any_on_device([args[1:], kwargs]) else None
        return _CAUSES.get(name)

    def _cause_of_indexing(self, _: Tensor, index: object, value: object = None) -> Cause | None:
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            if isinstance(part, slice) and self._any_on_device([part.start, part.stop]):
                return Cause.READ
            if not isinstance(part, Tensor | list | np.ndarray):
                continue
            if not isinstance(part, Tensor) or (part.ndim and not self._any_on_device(part)):
                return Cause.HOST_INDEX
            if part.dtype == torch.bool:
                # torch turns `x[mask] = 0` into masked_fill, which does not wait.
                is_fill = isinstance(value, int | float) and len(_tensors_in(parts)) == 1
                return None if is_fill else Cause.MASK
            if part.ndim == 0 and self._any_on_device(part):
                return Cause.READ
        return None

    def _note(self, cause: Cause) -> None:
        """Blame the nearest caller outside torch, unless that is Trickbench's own code."""
        for frame, line in traceback.walk_stack(inspect.currentframe()):
            file = frame.f_code.co_filename
            if file in (__file__, _WARNINGS) or Path(file).is_relative_to(_TORCH):
                continue
            if not Path(file).resolve().is_relative_to(PACKAGE):
                self.waits[Wait(file, line, cause)] += 1
            return

    @contextmanager
    def _hearing_from_cuda(self) -> Iterator[None]:
        """Has torch warn of each wait. That holds for the whole process, loader threads too."""
        if self._device.type != "cuda":
            yield
            return
        thread = threading.current_thread()

        def on_warning(message: Warning | str, *_: object, **__: object) -> None:
            is_ours = threading.current_thread() is thread and _CUDA_WARNING in str(message)
            if is_ours and self._cause is None:
                self._note(Cause.OTHER)

        mode = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(action="always"):
            warnings.showwarning = on_warning
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield
            finally:
                torch.cuda.set_sync_debug_mode(mode)


def _tensors_in(values: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]

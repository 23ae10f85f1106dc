"""Keeps logged values until they are written, and fetches those on a GPU many at a time."""

import numbers
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.watching.faults import Faults
from workbench_core.spec.experiment.records import Rows

_COLUMNS = ("step", "value")


class Curves:
    """The points of each metric that have not been written yet."""

    def __init__(self, faults: Faults) -> None:
        self.names: list[str] = []
        """Every metric so far, in the order in which they first came."""
        self._faults = faults
        self._known: set[str] = set()
        self._waiting: dict[str, list[tuple[int, float | Tensor]]] = defaultdict(list)

    def add(self, step: int, name: str, value: object) -> None:
        """What cannot be recorded is left out with a warning."""
        number = _as_number(value)
        if number is None:
            shape = getattr(value, "shape", None)
            found = f"has the shape {tuple(shape)}" if shape else f"is a {type(value).__name__}"
            self._faults.warn(
                f"{name!r} {found}, and is left out. Log a single number, such as its mean.",
                topic=f"value of {name!r}",
            )
        elif name in self._known or self._accept(name):
            self._waiting[name].append((step, number))

    def take(self) -> list[Rows]:
        waiting, self._waiting = self._waiting, defaultdict(list)
        rows = []
        for name, points in waiting.items():
            steps = np.array([step for step, _ in points], np.int64)
            values = _fetch([value for _, value in points])
            rows.append(Rows(f"metrics/{name}", {"step": steps, "value": values}))
        return rows

    def _accept(self, name: object) -> bool:
        """A name is a path in the run file, below which lie the columns `step` and `value`."""
        if not isinstance(name, str) or not name.isprintable() or {"", "."} & set(name.split("/")):
            self._faults.warn(f"{name!r} is left out. Give it a name such as 'train/loss'.")
            return False
        for other in self.names:
            if _lies_in_a_column(name, other) or _lies_in_a_column(other, name):
                self._faults.warn(f"'{name}' is left out, as it clashes with '{other}'. Rename it.")
                return False
        self.names.append(name)
        self._known.add(name)
        return True


def _lies_in_a_column(name: str, other: str) -> bool:
    return any(f"{name}/".startswith(f"{other}/{column}/") for column in _COLUMNS)


def _as_number(value: object) -> float | Tensor | None:
    """A tensor stays on its device, since reading it would wait for all the work before it."""
    if isinstance(value, Tensor):
        if value.numel() != 1 or value.is_complex():
            return None
        if value.device.type == "cpu":
            return float(value.item())
        # A copy, in case the loop goes on to add to it in place.
        return value.detach().reshape(()).to(torch.float32, copy=True)
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, numbers.Real) else None


def _fetch(values: list[float | Tensor]) -> np.ndarray:
    tensors = [value for value in values if isinstance(value, Tensor)]
    if not tensors:
        return np.array(values, float)
    fetched = iter(torch.stack([tensor.to(tensors[0].device) for tensor in tensors]).tolist())
    return np.array([next(fetched) if isinstance(each, Tensor) else each for each in values], float)

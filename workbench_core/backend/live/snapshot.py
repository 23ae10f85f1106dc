"""Remembers how a live model was built, so that `Run.model()` needs no argument afterwards."""

import io
import pickle
from typing import Any

import torch
from torch import nn

from workbench_core.backend.live.pickling import Pickler


class Snapshot:
    """A model as it is now, without its parameters' values, which a run's weights will replace.

    `copy.deepcopy` would leave a lambda or a hook pointing at the layers of the original.
    """

    def __init__(self, model: object) -> None:
        stream = io.BytesIO()
        pickler = _Pickler(stream, model)
        pickler.dump(model)
        self._pickled = stream.getvalue()
        self._definitions = pickler.definitions

    def restore(self) -> object:
        unpickler = _Unpickler(io.BytesIO(self._pickled))
        unpickler.definitions = self._definitions
        return unpickler.load()


class _Pickler(Pickler):
    """Keeps classes as they are. Unpickling a notebook's class would rewrite it in place."""

    def __init__(self, stream: io.BytesIO, model: object) -> None:
        super().__init__(stream)
        weights = model.state_dict(keep_vars=True) if isinstance(model, nn.Module) else {}
        self._weight_ids = set(map(id, weights.values()))
        self.definitions: list[object] = []

    def persistent_id(self, value: object) -> int | None:
        if isinstance(value, type):
            self.definitions.append(value)
            return len(self.definitions) - 1
        return None

    def reducer_override(self, value: Any) -> Any:
        if type(value) is nn.Parameter and id(value) in self._weight_ids and not vars(value):
            return _blank_parameter, (tuple(value.shape), value.dtype, value.requires_grad)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    definitions: list[object]

    def persistent_load(self, number: int) -> object:
        return self.definitions[number]


def _blank_parameter(shape: tuple[int, ...], dtype: torch.dtype, trains: bool) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape, dtype=dtype), trains)

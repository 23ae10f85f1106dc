"""cloudpickle, taught about torch's modules. `torch.save` takes this as its `pickle_module`."""

from typing import Any

import cloudpickle
from torch import nn
from torch.nn.utils import parametrize


class Pickler(cloudpickle.Pickler):
    """Also pickles layers under `weight_norm`, `spectral_norm` and other parametrizations."""

    def reducer_override(self, value: Any) -> Any:
        # torch refuses these only because their classes are made on the fly, as a notebook's are.
        if isinstance(value, nn.Module) and parametrize.is_parametrized(value):
            return _blank_module, (type(value),), nn.Module.__getstate__(value)
        return super().reducer_override(value)


def _blank_module(kind: type[nn.Module]) -> nn.Module:
    return kind.__new__(kind)

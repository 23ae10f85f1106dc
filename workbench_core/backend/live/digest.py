"""A digest of a live object's code, weights and data, by which studies tell objects apart.

A pickle will not serve, since it holds addresses and the names of notebook cells. This pickles
the object into a hash, with stable stand-ins for tensors, classes and code. The stream is never
loaded. Objects that differ get different digests, and equal ones nearly always get the same.
"""

import hashlib
import pickle
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from workbench_core.backend.live.code_text import file_of_users_module, is_importable
from workbench_core.backend.live.pickling import Pickler
from workbench_core.spec.experiment import user_code

_NOT_BEHAVIOUR = ("__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl")


class Survey(NamedTuple):
    """What a walk through an object has found."""

    digest: str
    definitions: list[type | FunctionType]
    """The user's own classes and functions that it uses."""
    files: dict[str, str]
    """A hash of each file of the user's that those come from or import, by its path."""


class _Hasher(Pickler):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.definitions: list[type | FunctionType] = []
        self.files: dict[Path, None] = {}
        super().__init__(SimpleNamespace(write=self._write))

    def _write(self, chunk: bytes) -> None:
        self.hash.update(pickle.PickleBuffer(chunk).raw())  # An array may be in Fortran order.

    def persistent_id(self, value: object) -> object:
        """Equal strings are written alike, whether or not they are one object."""
        return value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if type(value) in (Tensor, nn.Parameter) and _is_dense(value):
            facts = (str(value.dtype), tuple(value.shape), value.requires_grad)
            return _stand_in(facts, _hash_of_tensor(value))
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars)
            return _stand_in(value.co_code, value.co_consts, names)
        if isinstance(value, ModuleType) and (file := file_of_users_module(value)):
            self.files[file] = None
        if isinstance(value, type | FunctionType):
            return self._reduce_definition(value)
        return super().reducer_override(value)

    def _reduce_definition(self, definition: type | FunctionType) -> Any:
        module = sys.modules.get(definition.__module__)
        if file := file_of_users_module(module):
            self.files[file] = None
        if file or not is_importable(module):
            self.definitions.append(definition)
        reduced = super().reducer_override(definition)
        if reduced is NotImplemented:  # It is pickled by its name.
            return reduced
        if isinstance(definition, type):
            members = {k: v for k, v in vars(definition).items() if k not in _NOT_BEHAVIOUR}
            return _stand_in(definition.__name__, definition.__bases__, members)
        attributes, slots = reduced[2]
        # cloudpickle collects the globals in a set, whose order differs from process to process.
        used_globals = sorted(slots["__globals__"].items())
        defaults = (definition.__defaults__, definition.__kwdefaults__)
        closure = definition.__closure__
        return _stand_in(definition.__code__, used_globals, defaults, closure, attributes)


def _stand_in(*parts: object) -> tuple[object, ...]:
    """As the state of an empty object, the parts may refer back to what they stand in for."""
    return object, (), parts


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_quantized or tensor.is_meta)


def _hash_of_tensor(tensor: Tensor) -> bytes:
    flat = tensor.detach().cpu().resolve_conj().flatten().contiguous()
    as_bytes = flat.as_strided(flat.shape, (1,)).view(torch.uint8).numpy()
    return hashlib.sha256(as_bytes.data).digest()


def survey(value: object) -> Survey:
    """Raises whatever pickling the object would raise."""
    hasher = _Hasher()
    hasher.dump(value)
    sources = user_code.sources_of(hasher.files)
    files = {str(file): user_code.digest(source) for file, source in sources.items()}
    hasher.hash.update("".join(files.values()).encode())
    return Survey(hasher.hash.hexdigest(), hasher.definitions, files)

"""Finds the values in a Dataset's item, and turns them into tensors without changing them.

Exported scripts hold copies of some of these definitions.
"""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor


class Field(NamedTuple):
    """One value in every item, or in every batch that the user's collate function makes."""

    name: str
    """Its key or its position. Within a nested tuple or dict, such as `0.input_ids`, both."""
    path: tuple[Any, ...]
    """The keys and positions that lead to it. It is empty if the item is the value itself."""

    @property
    def key(self) -> str:
        """The last part of its name, or "" if it has only a position."""
        last = self.name.rpartition(".")[2]
        return "" if last.isdecimal() else last

    def describe(self) -> str:
        if not self.path:
            return "the whole item"
        return f"'{self.name}'" if self.key else f"position {self.name}"


def pick(item: Any, path: tuple[Any, ...]) -> Any:
    for step in path:
        item = item[step]
    return item


def fields_of(item: object) -> list[Field]:
    """The fields of a dict, a tuple or a namedtuple, with those of any that it holds in turn."""
    is_list_of_numbers = isinstance(item, list) and all(isinstance(each, Number) for each in item)
    if not isinstance(item, Mapping | tuple | list) or is_list_of_numbers:
        return [Field("item", ())]
    fields = []
    for name, step, value in _members(item):
        if _is_nested(value):
            fields += [Field(f"{name}.{key}", (step, inner)) for key, inner, _ in _members(value)]
        else:
            fields.append(Field(name, (step,)))
    return fields


def _members(container: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each member's name, what it is indexed by, and its value."""
    if isinstance(container, Mapping):
        yield from ((str(key), key, value) for key, value in container.items())
        return
    names = getattr(container, "_fields", range(len(container)))
    for position, (name, value) in enumerate(zip(names, container, strict=True)):
        yield str(name), position, value


def _is_nested(value: object) -> bool:
    if isinstance(value, Mapping):
        return "boxes" not in value  # A detector takes such a dict whole.
    if isinstance(value, tuple | list) and len(value) > 1:
        return all(isinstance(each, Tensor | np.ndarray) for each in value) and any(
            each.ndim for each in value
        )
    return False


def as_tensor(value: Any) -> Tensor:
    """A tensor with the type that the value has. Python's own floats become float32."""
    if isinstance(value, Tensor):
        return value.detach().as_subclass(Tensor)
    if isinstance(value, np.ndarray | np.generic | Image.Image):
        return torch.from_numpy(np.array(value, order="C"))
    return torch.tensor(value)


def tensor_or_none(value: Any) -> Tensor | None:
    """None for a value that is not made of numbers, such as a file's name."""
    try:
        return as_tensor(value)
    except (TypeError, ValueError, RuntimeError):
        return None


def stacked(column: Any) -> Tensor:
    """One tensor for a batch, from each sample's value or from what a collate function made."""
    if isinstance(column, tuple | list):
        return torch.stack([as_tensor(value) for value in column])
    return as_tensor(column)

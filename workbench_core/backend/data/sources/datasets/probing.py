"""Looks at some items of a Dataset, to tell which of their fields is which."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor
from torch.utils.data import Subset

from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.seeding import item_seeds, restoring_generators, seed_generators
from workbench_core.backend.data.sources.datasets.fields import (
    Field,
    fields_of,
    pick,
    tensor_or_none,
)
from workbench_core.backend.data.sources.datasets.items import Items
from workbench_core.backend.data.sources.datasets.store import Roles
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names

_ITEMS_PROBED = 32
_USUAL_INPUTS = ("image", "images", "img", "input", "inputs", "x", "features", "pixel_values")
_NUMBERINGS = ("id", "idx", "index", "indices", "image_id", "sample_id")
_USUAL_TARGETS = ("label", "labels", "target", "targets", "y")


class Probe:
    """Some evenly spaced training items, read as validation would read them."""

    def __init__(self, items: Items, epoch: int | None = None) -> None:
        self.items = items
        self._found: dict[int, Any] = {}
        failures = []
        samples = evenly_spaced(items.starts[1], _ITEMS_PROBED)
        with restoring_generators():
            for index, seed in zip(samples, item_seeds(np.array(samples), 0, epoch), strict=True):
                seed_generators(seed)
                try:
                    self._found[index] = items.alone(index)
                except BadSample as error:
                    failures.append(f"{items.name(index)}: {error}")
        if not self._found:
            raise InputError(f"No sample can be read. {failures[0]}. Fix the Dataset.")
        self.samples = list(self._found)
        self.first = self._found[self.samples[0]]
        self.fields = fields_of(self.first)

    def values(self, field: Field) -> list[Any]:
        try:
            return [self.items.value(index, alone, field) for index, alone in self._found.items()]
        except BadSample as error:
            raise InputError(
                f"Not every item of {self.items.source_name} has {field.describe()} ({error}). "
                "Give all items the same fields."
            ) from None

    def tensors(self, field: Field) -> list[Tensor]:
        """The field's values, or none unless all are made of numbers."""
        tensors = [tensor_or_none(value) for value in self.values(field)]
        numeric = [tensor for tensor in tensors if tensor is not None]
        return numeric if len(numeric) == len(tensors) else []

    def holds_pil_images(self, field: Field) -> bool:
        return isinstance(self.values(field)[0], Image.Image)

    def content(self, *fields: Field | None) -> list[bytes]:
        """What two probes are compared by."""
        return [_content(value) for field in fields if field for value in self.values(field)]

    def field_named(self, name: str | int, key: str) -> Field:
        for field in self.fields:
            if str(name) in (field.name, field.key) or field.path == (name,):
                return field
        names = [field.name for field in self.fields]
        raise InputError(
            f"{key} names '{name}', but the items have only: {list_names(names)}. "
            f"{suggest(str(name), names)}",
            key,
        )


def _content(value: Any) -> bytes:
    if isinstance(value, dict):
        return b"".join(map(_content, value.values()))
    tensor = tensor_or_none(value)
    if tensor is None:
        return value.encode("utf-8", "replace") if isinstance(value, str) else b""
    return np.asarray(tensor.float() if tensor.is_floating_point() else tensor).tobytes()


def find_target(
    probe: Probe,
    options: DataOptions,
    noun: str,
    usual_keys: Sequence[str],
    suits: Callable[[Any], bool],
) -> Field:
    """The field that holds the targets. Raises `InputError` if it could be one of several."""
    if options.target_key != "auto":
        return probe.field_named(options.target_key, "data.target_key")
    taken = [probe.field_named(name, "data.input_keys") for name in options.input_keys]
    fields = [field for field in probe.fields if field not in taken]
    if len(probe.fields) == 1 or not fields:
        raise InputError(
            f"The items of {probe.items.source_name} hold no {noun} beside their input. Return "
            "both, as a tuple or a dict."
        )
    suited = [field for field in fields if all(map(suits, probe.values(field)))]
    named = [field for field in fields if field.key.lower() in (*usual_keys, *_USUAL_TARGETS)]
    is_pair = len(probe.fields) == 2 and not fields[-1].key
    if is_pair and not (suited == fields[:1] and isinstance(probe.values(fields[0])[0], int)):
        return fields[-1]
    plausible = [field for field in suited if not _is_by_product(probe, field)]
    numeric = [field for field in plausible if probe.tensors(field)]
    for candidates in ([each for each in named if each in suited], named, numeric, plausible):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    if len(fields) == 1:
        return fields[0]
    names = list_names(field.name for field in candidates or fields)
    raise InputError(
        f"It is not clear which field of the items of {probe.items.source_name} is the {noun}. "
        f"Set data.target_key to one of: {names}.",
        "data.target_key",
    )


def _is_by_product(probe: Probe, field: Field) -> bool:
    """Whether a field is the sample's index, or the first field's length or padding mask."""
    if _is_numbering(probe, field):
        return True
    pairs = list(zip(probe.tensors(field), probe.tensors(probe.fields[0]), strict=False))
    if not pairs or field == probe.fields[0]:
        return bool(pairs) and pairs[0][0].ndim > 0
    if all(own.ndim == 1 and own.shape == first.shape for own, first in pairs):
        return True
    return all(own.ndim == 0 and own.item() in first.shape for own, first in pairs)


def _is_numbering(probe: Probe, field: Field) -> bool:
    if field.key.lower() in _NUMBERINGS:
        return True
    dataset, indices = probe.items.parts[0].dataset, probe.samples
    while isinstance(dataset, Subset):
        indices = [int(dataset.indices[index]) for index in indices]
        dataset = dataset.dataset
    numbers = [tensor.tolist() for tensor in probe.tensors(field)]
    return len(indices) > 2 and numbers in (indices, probe.samples)


def find_inputs(
    probe: Probe, options: DataOptions, target: Field | None, only_one: bool
) -> tuple[Field, ...]:
    """Every field of numbers but the target and an index, or with `only_one` the usual one."""
    if options.input_keys:
        inputs = [probe.field_named(name, "data.input_keys") for name in options.input_keys]
        if target in inputs:
            raise InputError(
                f"data.input_keys names the target, {target.describe()}. Take it out.",
                "data.input_keys",
            )
    else:
        inputs = [field for field in probe.fields if field != target and probe.tensors(field)]
        inputs = [field for field in inputs if not _is_numbering(probe, field)] or inputs
        if only_one or any(map(probe.holds_pil_images, inputs)):
            usual = [field for field in inputs if field.key.lower() in _USUAL_INPUTS]
            if len(usual) == 1:
                inputs = usual
            elif inputs and not inputs[0].key:
                inputs = inputs[:1]
        inputs = _main_input_first(probe, inputs)
    if not inputs or not all(map(probe.tensors, inputs)):
        kinds = list_names(type(probe.values(field)[0]).__name__ for field in probe.fields)
        raise InputError(
            f"The items of {probe.items.source_name} hold {kinds}, but an input must be a tensor, "
            "an array, numbers or a PIL image. Convert it in the Dataset, or in data.collate."
        )
    if len(inputs) > 1 and (only_one or any(map(probe.holds_pil_images, inputs))):
        raise InputError(
            f"Only one field of the items of {probe.items.source_name} can be the input here. "
            f"Set data.input_keys to one of: {list_names(field.name for field in inputs)}.",
            "data.input_keys",
        )
    return tuple(inputs)


def _main_input_first(probe: Probe, inputs: list[Field]) -> list[Field]:
    """The first input sizes the model and is shown, and the order of a dict's keys is chance."""
    if not Roles(tuple(inputs)).input_names:
        return inputs

    def rank(field: Field) -> tuple[bool, bool]:
        is_single_number = probe.tensors(field)[0].ndim == 0
        return is_single_number, field.key.lower() not in _USUAL_INPUTS

    return sorted(inputs, key=rank)


def describe_roles(probe: Probe, roles: Roles) -> str:
    """A sentence that says which field is which."""
    inputs = ", ".join(field.describe() for field in roles.inputs)
    sentence = f"The {'inputs are' if len(roles.inputs) > 1 else 'input is'} {inputs}"
    if roles.target is not None:
        sentence += f". The target is {roles.target.describe()}"
    unused = [field for field in probe.fields if field not in (*roles.inputs, roles.target)]
    if unused and not (roles.target and pick(probe.first, roles.target.path) is probe.first):
        sentence += f". Not used: {list_names(field.describe() for field in unused)}"
    return f"{sentence}. To change that, set data.input_keys and data.target_key."

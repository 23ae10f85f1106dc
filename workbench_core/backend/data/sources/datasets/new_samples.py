"""Finds samples to predict, which need no targets, in a Dataset or in a file of arrays."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from workbench_core.backend.data.formats import array_files
from workbench_core.backend.data.inputs.base import Inputs, NewSample
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.data.sources import arrays
from workbench_core.backend.data.sources.array_names import samples_among
from workbench_core.backend.data.sources.datasets.fields import Field
from workbench_core.backend.data.sources.datasets.opening import load_reference, open_items
from workbench_core.backend.data.sources.datasets.parts import Collate
from workbench_core.backend.data.sources.datasets.probing import Probe, find_inputs
from workbench_core.backend.data.sources.datasets.store import ConvertedStore, Roles, TensorStore
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names


def samples_of_reference(reference: str, inputs: Inputs, options: DataOptions) -> list[NewSample]:
    """The run's `data.arguments` are only for the source that it was trained on."""
    if reference not in options.sources:
        options = options.model_copy(update={"arguments": {}})
    return _samples_of(load_reference(reference), reference, inputs, options)


def samples_of_items(
    items: list[Any], inputs: Tensors, options: DataOptions, are_collated: bool = False
) -> list[NewSample]:
    """Items like those of the run's Dataset, or else bare arrays as the model takes them.

    If they `are_collated`, each is the batch that the user's function made of one item.
    """
    collate = "" if isinstance(items[0], np.ndarray | Tensor) else options.collate
    options = options.model_copy(update={"arguments": {}, "collate": collate})
    unwrap = itemgetter(0) if are_collated else None
    return _samples_of({"train": items}, "inputs", inputs, options, unwrap)


def _samples_of(
    loaded: object, name: str, inputs: Inputs, options: DataOptions, collate: Collate | None = None
) -> list[NewSample]:
    """Every sample of a Dataset, a DataLoader or several of them, as the run's `inputs` take it."""
    items, _ = open_items(loaded, name, options, collate)
    probe = Probe(items)
    if not isinstance(inputs, Tensors):
        roles = Roles(find_inputs(probe, options, None, only_one=True))
        return inputs.new_samples_in(ConvertedStore(items, roles), options)
    fields = _same_fields(probe, inputs.fields)
    if probe.holds_pil_images(fields[0]):
        raise _needs_tensors(name)
    store = TensorStore(items, Roles(fields), as_float32=options.tensors == "float32")
    store.has_rows = inputs.form.has_rows
    samples = inputs.new_samples_in(store, options)
    if inputs.are_collated and not items.are_collated and fields[0].path:
        if not store.has_rows or (len(fields) > 1 and not store.roles.input_names):
            raise InputError(
                f"The model's inputs came from a collate function, which {name} lacks. Name a "
                "function that returns a DataLoader with it, as file.py:name, or in Python pass "
                "collate=."
            )
        warning = f"The run had a collate function, and {name} is predicted without it."
        samples[0] = samples[0]._replace(warnings=(warning,))
    return samples


def _same_fields(probe: Probe, names: Sequence[str]) -> tuple[Field, ...]:
    """The fields that the run took, or else all there are, if they are as many."""
    found = {field.name: field for field in probe.fields}
    if set(names) <= set(found):
        return tuple(found[name] for name in names)
    if len(found) == len(names) and (len(names) == 1 or not probe.fields[0].key):
        return tuple(probe.fields)
    raise InputError(
        f"The model takes the fields {list_names(names)}, but the items of "
        f"{probe.items.source_name} have {list_names(found)}. Return items like those it was "
        "trained on."
    )


def samples_of_arrays(path: Path, inputs: Tensors, options: DataOptions) -> list[NewSample]:
    """Several inputs are found by their names, and a single one as in any file of arrays."""
    if not (path.is_file() and arrays.recognises(path)):
        raise _needs_tensors(str(path))
    with arrays.explained(path):
        stored = array_files.arrays_in(path)
        found = [stored[name] for name in inputs.fields if name in stored]
        if not found and len(inputs.fields) == 1:
            found = samples_among(stored, path)[:1]
        if len(found) != len(inputs.fields) or len({array.shape[:1] for array in found}) > 1:
            raise InputError(
                f"{path} needs an array with a row for each sample under each of these names: "
                f"{list_names(inputs.fields)}."
            )
        columns = [array.whole() for array in found]
    if options.tensors == "float32":
        columns = [column.astype(np.float32) for column in columns]
    return [
        NewSample(f"{path}[{index}]", partial(inputs.from_arrays, row))
        for index, row in enumerate(zip(*columns, strict=True))
    ]


def _needs_tensors(name: str) -> InputError:
    return InputError(
        f"This run's model takes tensors as your Dataset prepared them, and {name} holds none. "
        "Name a Dataset that prepares them in the same way, as file.py:Name, or an NPY, NPZ or "
        "HDF5 file of them."
    )

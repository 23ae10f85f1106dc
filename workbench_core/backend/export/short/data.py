"""Writes the short script's `load_data`, which gives one split as a Dataset."""

import math
from dataclasses import replace

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.grouping import groups_by_length
from workbench_core.backend.data.inputs.image_script import read_converted
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets.store import TensorStore
from workbench_core.backend.data.sources.texts.inputs import Texts
from workbench_core.backend.export.rendering import name_of, render
from workbench_core.backend.export.short.data_code import DataCode
from workbench_core.backend.export.short.kinds_of_data import (
    INPUTS,
    TARGETS,
    TargetCode,
    trimming_collate,
)
from workbench_core.backend.export.short.own_dataset import own_dataset_code
from workbench_core.backend.export.short.refusal import NoShortScript
from workbench_core.backend.export.short.sources import Reading, choose_reading
from workbench_core.backend.export.short.transforms import Transforms
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.user_code import split_reference

_MOST_BYTES_AT_ONCE = 2**30
"""Images that are not augmented are transformed all at once, if that takes no more memory."""
_FILES_LOOKED_AT = 32
_WORKERS = 2


def data_code(
    preprocessing: Preprocessing, check_files: bool, held_out: Preprocessing | None
) -> DataCode:
    """Raises `NoShortScript` for a kind of data that it does not know.

    `check_files` opens every image or item, which is too slow for a script that is only shown.
    `held_out` prepares the validation images, if they have a size of their own.
    """
    dataset = preprocessing.dataset
    inputs = dataset.inputs
    store = dataset.store
    if isinstance(store, TensorStore) and split_reference(dataset.options.sources[0]):
        return own_dataset_code(dataset, store, check_files)
    targets = TARGETS.get(type(dataset.targets))
    expression = INPUTS.get(type(inputs), "")
    if isinstance(store, TensorStore):
        if not (store.can_be_saved and targets and targets.from_arrays.lines):
            raise NoShortScript("run a Dataset that was passed in as a live object")
        expression = f"samples.to({inputs.batch_dtype})"
    if type(inputs) is not Images and not expression:
        raise NoShortScript(f"read {inputs.noun}")
    if targets is None:
        raise NoShortScript("read this kind of target")
    reading = choose_reading(preprocessing, targets.from_arrays, check_files, held_out is not None)
    notes = [reading.note] if reading.note else []
    if isinstance(inputs, Texts):
        targets = replace(targets, collate=trimming_collate(inputs))
    if groups_by_length(dataset):
        notes.append("It trims each batch to its longest sample, but does not group by length.")
    if isinstance(inputs, Images):
        transforms = Transforms(preprocessing, reading.is_fitted, targets.fill, targets.last_step)
        if held_out is not None:
            transforms.validate_as(held_out, reading.has_val_samples)
        definitions = _images_code(dataset, inputs, reading, targets, transforms)
        notes += transforms.notes
        if reading.from_files and _needs_only_pillow(inputs) and _has_transparency(dataset):
            notes.append("It ignores the transparency of images, which the run filled in.")
    else:
        scaling = preprocessing.scaling
        constants = scaling.script_constants() if scaling is not None else {}
        prepared = Snippet(expression, constants=constants)
        definitions = render(
            "short/load_tensors", reading=reading, targets=targets, inputs=prepared
        )
    return DataCode(
        definitions,
        targets.to_device,
        source=reading.source,
        collates=dict.fromkeys(("train", "val"), Snippet("collate")) if targets.collate else {},
        workers=_WORKERS if reading.from_files else None,
        extras=reading.extras,
        notes=notes,
    )


def _images_code(
    dataset: SplitDataset,
    inputs: Images,
    reading: Reading,
    targets: TargetCode,
    transforms: Transforms,
) -> Snippet:
    float_bytes = 4 * len(dataset.store) * math.prod(dataset.shape)
    one_by_one = reading.from_files or transforms.augments or targets.item is not None
    return render(
        "short/load_images",
        reading=reading,
        targets=targets,
        has_targets=bool(targets.from_arrays.lines),
        transform=transforms.code(from_pillow=reading.from_files),
        resizing=transforms.definitions,
        at_once=not one_by_one and float_bytes <= _MOST_BYTES_AT_ONCE,
        channels=dataset.shape[0],
        conversion=None if _needs_only_pillow(inputs) else inputs.conversion._asdict(),
        read_converted=name_of(read_converted),
        side=4 * max(dataset.shape[1:]),
    )


def _needs_only_pillow(inputs: Images) -> bool:
    return inputs.survey.needs_only_pillow and inputs.shape[0] in (1, 3)


def _has_transparency(dataset: SplitDataset) -> bool:
    for index in evenly_spaced(len(dataset.store), _FILES_LOOKED_AT):
        try:
            facts = dataset.store.facts(index)
        except BadSample:
            continue
        if facts is not None and facts.has_alpha:
            return True
    return False

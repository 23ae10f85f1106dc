"""Lists a user's own `Dataset`s as the inputs and targets of a task."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.input_group import tensors_of
from workbench_core.backend.data.inputs.base import Inputs
from workbench_core.backend.data.inputs.features import FeatureRows
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.data.listing import Listing
from workbench_core.backend.data.sources.datasets.opening import open_items
from workbench_core.backend.data.sources.datasets.parts import Collate, class_names
from workbench_core.backend.data.sources.datasets.probing import (
    Probe,
    describe_roles,
    find_inputs,
)
from workbench_core.backend.data.sources.datasets.sample_targets import (
    Amounts,
    Labels,
    OwnImages,
    Tags,
)
from workbench_core.backend.data.sources.datasets.spatial_targets import Boxes, PixelClasses
from workbench_core.backend.data.sources.datasets.store import (
    ConvertedStore,
    Roles,
    TensorStore,
)
from workbench_core.backend.data.sources.datasets.target_kinds import TargetKind, TargetSource
from workbench_core.backend.data.sources.datasets.treatment import choose_treatment
from workbench_core.backend.data.splits import TRAIN, VAL
from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

_KINDS: dict[str, type[TargetKind]] = {
    "labelled": Labels,
    "tags": Tags,
    "values": Amounts,
    "pictures": OwnImages,
    "masks": PixelClasses,
    "coco": Boxes,
}
"""How a Dataset gives the targets that each reader finds in files."""
_WHY_NOT = {
    "coco_masks": "its masks are scored from their outlines, which tensors lack",
    "sentences": "it makes its own vocabularies and scores the words themselves",
}
_OPTIONS_USED = ("arguments", "collate", "input_keys", "target_key")
_ORDER_CHECKED = 8


def read_loaded(
    loaded: object,
    name: str,
    options: DataOptions,
    task: str,
    progress: Progress,
    collate: Collate | None = None,
    takes_float32: bool = False,
) -> Listing:
    """Lists a Dataset, a DataLoader, several of them, or a class or function that gives such.

    Messages call it `name`. `takes_float32` says that the model can take no other type.
    """
    kind = _kind_for(task)
    items, parts = open_items(loaded, name, options, collate)
    if items.parts[0].split != TRAIN:
        raise InputError(f'{name} has no training split. Give it an entry "train".')
    probe = Probe(items)
    target = kind.find(probe, options)
    roles = Roles(
        find_inputs(probe, options, target, takes_float32 or kind.needs_one_image), target
    )
    treatment = choose_treatment(probe, roles, options, takes_float32, kind.is_spatial)
    untouched = treatment.name != "converted"
    names = parts.classes or class_names(items.parts[0].dataset)
    source = TargetSource(probe, target, roles.inputs[0], options, progress, names, untouched)

    store: ConvertedStore | TensorStore
    inputs: Inputs
    if untouched:
        store = TensorStore(items, roles, as_float32=treatment.name == "float32")
        store.lists_inputs = kind.lists_inputs
        inputs = _describe_inputs(store, probe)
    else:
        store = ConvertedStore(items, roles)
        inputs = FeatureRows() if probe.tensors(roles.inputs[0])[0].ndim == 1 else Images()
    if kind.needs_one_image and not inputs.has_image_axes:
        raise InputError(
            f"The task {task} needs images of channels x height x width, but {name} gives the "
            f"shape {tuple(probe.tensors(roles.inputs[0])[0].shape)}. Reshape them in the Dataset."
        )
    targets = kind.listed(source)
    if isinstance(store, TensorStore):
        if kind.batch_function is not None:
            store.batch_targets = partial(kind.batch_function, *kind.batch_arguments)
        is_one_array = len(store.shapes or ()) == 1 and not items.are_collated
        store.can_be_saved = is_one_array and not (kind.needs_one_image and target is not None)
    has_tensors = not probe.holds_pil_images(roles.inputs[0])
    said = describe_roles(probe, roles)
    listing = Listing(
        store,
        inputs,
        targets,
        np.repeat([part.split for part in items.parts], np.diff(items.starts)).astype(np.int8),
        warnings=[*parts.warnings, *source.warnings, *filter(None, [treatment.warning])],
        options_used=(*_OPTIONS_USED, *kind.options_used, *(["tensors"] if has_tensors else [])),
        layouts=["your own Dataset"],
        notes=[*parts.notes, said],
        choices={"data.tensors": treatment.name} if has_tensors else {},
        batch_size=parts.batch_size,
    )
    if len(probe.fields) > 2 and not options.input_keys and options.target_key == "auto":
        listing.warnings.append(said)
    listing.warnings += _check_randomness(listing, probe, roles, options)
    if isinstance(store, TensorStore) and items.are_collated:
        listing.warnings += _check_collating(store, probe)
    return listing


def _kind_for(task: str) -> TargetKind:
    entry = TASKS.get(task)
    reader = entry.reader or "labelled"
    if reader not in _KINDS:
        why = _WHY_NOT.get(reader, "it has a reader of its own")
        raise InputError(f"The task {task} cannot take a Dataset, since {why}. {entry.takes}")
    return _KINDS[reader]()


def _describe_inputs(store: TensorStore, probe: Probe) -> Tensors:
    """Describes the inputs, and tells the store what to expect of them."""
    fields = store.roles.inputs
    tensors = [probe.tensors(field) for field in fields]
    shapes = [Counter(tuple(tensor.shape) for tensor in each) for each in tensors]
    shapes_vary = any(len(counts) > 1 for counts in shapes)
    if not (shapes_vary or store.lists_inputs):
        store.shapes = [next(iter(counts)) for counts in shapes]
    shape = shapes[0].most_common(1)[0][0]
    usual = probe.samples[[tensor.shape for tensor in tensors[0]].index(torch.Size(shape))]
    name = fields[0].key if store.roles.input_names else ""
    store.has_rows = all(
        tensor.shape[:1] == (copies,)
        for copies in (2, 3)
        for tensor in tensors_of(store.example(usual, copies))
    )
    form = InputForm.of(store.example(usual), name)
    if not store.has_rows:
        shape = store.header(usual)
        # A sequence of two steps would make a batch of two look as if it had rows.
        forms = (InputForm.of(store.example(index), name) for index in probe.samples)
        form = next((each for each in forms if not each.has_rows), form)
    return Tensors(
        shape=shape or (1,),  # A single number, such as a user's id, counts as one feature.
        form=form,
        fields=tuple(field.name for field in fields),
        shapes_vary=shapes_vary or store.items.are_collated,
        are_collated=store.items.are_collated,
        display_range=_display_range(tensors[0]),
    )


def _display_range(tensors: list[torch.Tensor]) -> tuple[float, float]:
    if tensors[0].dtype == torch.uint8:
        return 0.0, 255.0
    values = torch.cat([tensor.flatten() for tensor in tensors]).real.float()
    values = values[values.isfinite()]
    if not len(values) or (values.min() >= 0 and values.max() <= 1):
        return 0.0, 1.0
    low, high = values.min().item(), values.max().item()
    return low, high if high > low else low + 1


def _check_randomness(
    listing: Listing, probe: Probe, roles: Roles, options: DataOptions
) -> Iterator[str]:
    """Reads the probed items twice more: with the same seeds, and with others."""
    fields = (*roles.inputs, roles.target)
    name = probe.items.source_name
    if Probe(probe.items).content(*fields) != probe.content(*fields):
        listing.targets.digest = b""  # Or no later reading would match it.
        yield (
            f"{name} has a random generator of its own, so this run cannot be repeated or resumed "
            "exactly. Draw from the global generators of random, NumPy or torch."
        )
    redrawn = Probe(probe.items, epoch=0)
    if redrawn.samples != probe.samples or redrawn.content(*fields) == probe.content(*fields):
        return
    targets_vary = redrawn.content(roles.target) != probe.content(roles.target)
    if targets_vary and isinstance(listing.store, ConvertedStore):
        raise InputError(
            f"The targets of {name} are random, and the image pipeline reads each only once. "
            "Return tensors, and leave data.augment and data.image_size unset."
        )
    if options.folds != "off" or (options.validation and VAL not in listing.splits):
        yield (
            f"{name} has random transforms, and validation samples are taken from it, so they are "
            'transformed too. To avoid that, return {"train": ..., "val": ...} from a function.'
        )


def _check_collating(store: TensorStore, probe: Probe) -> Iterator[str]:
    """Makes a batch now, so that a fault shows before training, and compares its order."""
    samples = probe.samples[:_ORDER_CHECKED]
    forwards, backwards = (store.load(order, None, 0) for order in (samples, samples[::-1]))
    if not isinstance(forwards.targets, torch.Tensor) or forwards.targets.ndim > 2:
        return
    if not torch.equal(forwards.targets, backwards.targets.flip(0)):
        yield (
            "The collate function reorders the samples of a batch. Scores are right, but a list "
            "of single samples, such as the worst mistakes, may name another of the same batch."
        )

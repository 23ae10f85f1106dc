"""Writes the lines with which the short script runs the user's own Dataset, untouched."""

from functools import partial

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.input_group import InputGroup
from workbench_core.backend.data.script import can_decode
from workbench_core.backend.data.seeding import seed_generators
from workbench_core.backend.data.sources.datasets.fields import as_tensor, stacked
from workbench_core.backend.data.sources.datasets.opening import make_source
from workbench_core.backend.data.sources.datasets.script import column_code, loading_code
from workbench_core.backend.data.sources.datasets.store import TensorStore
from workbench_core.backend.data.targets.same_images import SameImages
from workbench_core.backend.export.rendering import render
from workbench_core.backend.export.short.data_code import DataCode
from workbench_core.backend.export.short.kinds_of_data import TO_DEVICE
from workbench_core.backend.export.short.refusal import NoShortScript
from workbench_core.spec.catalog.snippets import Snippet, join

_LISTS_TO_DEVICE = """\
inputs = [image.to(device) for image in inputs]
targets = [{name: value.to(device) for name, value in target.items()} for target in targets]"""


def own_dataset_code(dataset: SplitDataset, store: TensorStore, check_items: bool) -> DataCode:
    """With `check_items`, each item is read once, and those that fail are left out."""
    splits = {"train": dataset.train, "val": dataset.validated}
    splits = {name: rows for name, rows in splits.items() if len(rows)}
    notes = []
    if check_items:
        wanted = sum(map(len, splits.values()))
        for name, rows in splits.items():
            splits[name] = rows[[can_decode(dataset, row) for row in rows]]
        if lost := wanted - sum(map(len, splits.values())):
            notes.append(f"{lost:,} unreadable samples are left out.")
    whole_parts = _whole_parts(store, splits)
    definitions = render(
        "short/load_own_dataset",
        whole_parts=whole_parts,
        parts=[part.dataset_code for part in store.items.parts],
        is_collated=store.items.are_collated,
        inputs=_inputs(store),
        targets=_targets(dataset, store),
    )
    return DataCode(
        definitions,
        to_device=_LISTS_TO_DEVICE if store.lists_inputs else TO_DEVICE,
        opening=_opening(dataset),
        collates={name: _collate(store, rows) for name, rows in splits.items()},
        workers=0,  # A process that is spawned could not unpickle the user's classes.
        extras={} if whole_parts else {name: rows.tolist() for name, rows in splits.items()},
        notes=notes,
    )


def _opening(dataset: SplitDataset) -> Snippet:
    options = dataset.options
    loading = loading_code(options.sources[0])
    lines = (
        f"seed_generators({options.seed_of_split(dataset.seed)})  # In case your code splits at "
        f"random.\nsource = make_source({loading.lines}, {options.arguments!r})"
    )
    opening = Snippet(lines, helpers=(seed_generators, make_source), includes=(loading,))
    if not options.collate:
        return opening
    collate = loading_code(options.collate)
    return join(opening, Snippet(f"collate = {collate.lines}", includes=(collate,)))


def _whole_parts(store: TensorStore, splits: dict[str, np.ndarray]) -> dict[str, str]:
    """The expression for each split, if all are Datasets of the user's just as they are."""
    expressions = {}
    for name, rows in splits.items():
        part, inner = store.items.locate(rows[0])
        if inner or not np.array_equal(rows, rows[0] + np.arange(len(part.dataset))):
            return {}
        expressions[name] = part.dataset_code
    return expressions


def _collate(store: TensorStore, rows: np.ndarray) -> Snippet:
    if not store.items.are_collated:
        return Snippet("make_batch")
    part, _ = store.items.locate(rows.min())
    return Snippet(f"partial(make_batch, {part.collate_code})", ("from functools import partial",))


def _inputs(store: TensorStore) -> Snippet:
    typed = ".float()" if store.as_float32 else ""
    columns = [column_code(store, field) for field in store.roles.inputs]
    if store.lists_inputs:
        return Snippet(f"[as_tensor(image){typed} for image in {columns[0]}]", helpers=(as_tensor,))
    tensors = [f"stacked({column}){typed}" for column in columns]
    if len(tensors) == 1 and store.has_rows:
        return Snippet(tensors[0], helpers=(stacked,))
    members = f"[{', '.join(tensors)}]"
    if names := store.roles.input_names:
        pairs = (f"{name!r}: {tensor}" for name, tensor in zip(names, tensors, strict=True))
        members = f"{{{', '.join(pairs)}}}"
    return Snippet(f"InputGroup({members}, len(items))", helpers=(stacked, InputGroup))


def _targets(dataset: SplitDataset, store: TensorStore) -> Snippet:
    if store.is_relabelled:
        raise NoShortScript("relabel the samples of your own Dataset")
    function, field = store.batch_targets, store.roles.target
    if isinstance(function, partial) and field is not None:
        arguments = ", ".join([*map(repr, function.args), column_code(store, field)])
        return Snippet(f"{function.func.__name__}({arguments})", helpers=(function.func,))
    if isinstance(dataset.targets, SameImages):
        return Snippet("inputs.clone()")
    raise NoShortScript("take these targets out of your Dataset's items")

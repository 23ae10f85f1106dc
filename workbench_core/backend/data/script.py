"""The data's part of an exported script: its lines, and the file of samples beside it."""

import csv
import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.inputs.image_script import transforms_snippet
from workbench_core.backend.data.inputs.images import Images
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets import script as own_dataset
from workbench_core.backend.data.sources.datasets.store import TensorStore
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet, join
from workbench_core.spec.experiment.user_code import split_reference

_MOST_BYTES = 4 * 2**30
_FROM_ARRAYS = Snippet(
    """\
arrays = np.load(DATA)
self.samples, self.train, self.val = arrays["samples"], arrays["train"], arrays["val"]"""
)
_FROM_FILES = Snippet(
    """\
with DATA.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
    rows = list(csv.DictReader(file))
self.files = [row["file"] for row in rows]
self.labels = torch.tensor([int(row["label"]) for row in rows], device=device)
splits = np.array([row["split"] for row in rows])
self.train, self.val = np.flatnonzero(splits == "train"), np.flatnonzero(splits == "val")""",
    imports=("import csv",),
)


@dataclass(frozen=True)
class DataScript:
    """The pieces of a script's `Data` class."""

    setup: Snippet
    """The body of `__init__(self, device)`, which reads the file `DATA`."""
    inputs: Snippet
    """The lines of `batch(self, samples, epoch)` that make `inputs`."""
    targets: Snippet
    """The lines after those, which make `targets`."""
    lists_files: bool
    """Whether `DATA` is a CSV file that lists images, rather than an NPZ file that holds them."""


def data_script(preprocessing: Preprocessing) -> DataScript:
    """Collects the lines that the dataset's inputs and targets supply."""
    dataset, plan = preprocessing.dataset, preprocessing.augmentation
    if store := _own_dataset(dataset):
        return DataScript(
            own_dataset.setup_snippet(store, dataset.options, dataset.seed),
            own_dataset.inputs_snippet(store),
            own_dataset.targets_snippet(store) or dataset.targets.script_batch,
            lists_files=False,
        )
    from_files = lists_files(dataset)
    setup = _FROM_FILES if from_files else join(_FROM_ARRAYS, dataset.targets.script_setup)
    setup = join(setup, dataset.inputs.script_setup())
    inputs = dataset.inputs.script_batch(plan, preprocessing.scaling, from_files)
    targets = dataset.targets.script_batch
    if dataset.targets.spatial:
        targets = join(transforms_snippet(plan), targets)
    return DataScript(setup, inputs, targets, from_files)


def validation_script(held_out: Preprocessing) -> DataScript:
    """The pieces of a subclass of `Data`, for validation images that have a size of their own."""
    dataset = held_out.dataset
    inputs, from_files = dataset.inputs, lists_files(dataset)
    assert isinstance(inputs, Images)
    setup = "super().__init__(device)"
    if not from_files:  # `write_samples` has fitted them already.
        setup += '\nself.samples = dict(zip(self.val, np.load(DATA)["val_samples"], strict=True))'
        inputs = replace(inputs, fit="squash", crop_share=1.0)
    options = dataset.options.model_copy(update={"augment": ()})
    plan = AugmentPlan(options, dataset.seed, dataset.shape, False, held_out.augmentation.draft)
    batch = inputs.script_batch(plan, held_out.scaling, from_files)
    return DataScript(Snippet(setup), batch, dataset.targets.script_batch, from_files)


def _own_dataset(dataset: SplitDataset) -> TensorStore | None:
    """The store of a user's Dataset that the script is to run itself, and not hold a copy of.

    Raises `InputError` if it can do neither.
    """
    store = dataset.store
    if not isinstance(store, TensorStore):
        return None
    if split_reference(dataset.options.sources[0]):
        return store
    if not store.can_be_saved:
        raise InputError(
            "A script would have to run your Dataset, which was passed in as a live object. Put "
            "it in a file, and name that in data.source."
        )
    return None


def lists_files(dataset: SplitDataset) -> bool:
    """Image files with one class each stay where they are. Any other data is copied."""
    store = dataset.store
    return dataset.targets.one_class_each and all(map(store.file, range(len(store))))


def write_samples(
    preprocessing: Preprocessing, file: BinaryIO, held_out: Preprocessing | None = None
) -> list[str]:
    """Writes the file that the script reads as `DATA`, and returns notes for the user.

    Samples keep their indices, because those decide the order and the random draws.
    `held_out` prepares the validation images, if they have a size of their own.
    """
    dataset = preprocessing.dataset
    from_files = lists_files(dataset)
    wanted = np.concatenate([dataset.train, dataset.validated]).tolist()
    runs_dataset = _own_dataset(dataset) is not None
    if from_files or runs_dataset:
        samples = {}
        readable = {index for index in wanted if can_decode(dataset, index)}
    else:
        samples = _read_samples(preprocessing, wanted)
        readable = set(samples)
    notes = []
    if lost := len(wanted) - len(readable):
        notes.append(
            f"{lost:,} unreadable samples are left out, so batches differ a little from the run's."
        )
    if dataset.store.runs_user_code and not runs_dataset:
        notes.append(
            "Your Dataset's samples are saved as they were read once, with whatever it drew then."
        )
    if dataset.options.hold_back:
        notes.append(
            "Like the run, the script validates on the choosing half. It leaves out the held-back "
            "samples, and so does not print the run's final score."
        )
    splits = {
        name: [index for index in indices.tolist() if index in readable]
        for name, indices in (("train", dataset.train), ("val", dataset.validated))
    }
    if from_files:
        _write_list(dataset, splits, file)
        return notes
    if runs_dataset:
        arrays = {name: np.array(indices, int) for name, indices in splits.items()}
        if dataset.classes and not dataset.targets.spatial:  # A trick may draw samples by class.
            arrays |= dataset.targets.arrays(wanted, len(dataset.store))
        np.savez(file, **arrays)  # type: ignore[arg-type]
        return notes
    if len({sample.shape for sample in samples.values()}) > 1:
        samples = {index: dataset.inputs.resized(sample) for index, sample in samples.items()}
        if preprocessing.augmentation.crop is not None:
            notes.append("Images of mixed sizes are saved resized, so crops differ from the run's.")
    _write_arrays(dataset, samples, splits, file, held_out)
    return notes


def can_decode(dataset: SplitDataset, index: int) -> bool:
    try:
        dataset.read(index, at_least=1)  # The smallest size is the quickest.
    except BadSample:
        return False
    return True


def _read_samples(preprocessing: Preprocessing, wanted: list[int]) -> dict[int, np.ndarray]:
    """The samples that can be read along with their targets, by index."""
    dataset = preprocessing.dataset
    targets = dataset.targets
    # A classifier's samples come here only if they are in memory already, so they need no limit.
    limited = not targets.one_class_each
    resized = limited and preprocessing.augmentation.crop is None
    samples = {}
    for index in wanted:
        with suppress(BadSample):
            targets.classes_in(index)
            sample = preprocessing.base(index, None) if resized else dataset.read(index)
            if limited and sample.nbytes * len(wanted) > _MOST_BYTES:
                raise InputError(
                    "This task's script needs a copy of the samples, which would take over 4 GiB. "
                    "Lower data.share or data.image_size."
                )
            samples[index] = sample
    return samples


def _write_list(dataset: SplitDataset, splits: Mapping[str, list[int]], file: BinaryIO) -> None:
    split_of = {index: name for name, indices in splits.items() for index in indices}
    with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(("file", "label", "split"))
        for index, label in enumerate(dataset.labels):
            writer.writerow((dataset.store.file(index), label, split_of.get(index, "")))


def _write_arrays(
    dataset: SplitDataset,
    samples: Mapping[int, np.ndarray],
    splits: Mapping[str, list[int]],
    file: BinaryIO,
    held_out: Preprocessing | None,
) -> None:
    first = next(iter(samples.values()))
    stacked = np.zeros((len(dataset.store), *first.shape), first.dtype)
    for index, sample in samples.items():
        stacked[index] = sample
    arrays = {name: np.array(indices, np.int64) for name, indices in splits.items()}
    arrays |= dataset.targets.arrays(list(samples), len(stacked))
    if held_out is not None:
        arrays["val_samples"] = np.array([held_out.base(index, None) for index in splits["val"]])
    np.savez_compressed(file, samples=stacked, **arrays)  # type: ignore[arg-type]

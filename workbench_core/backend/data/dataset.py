"""Opens an experiment's data: lists its sources, joins them and splits them."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench_core.backend.data import keyed
from workbench_core.backend.data.conversion import Conversion
from workbench_core.backend.data.corrections import AppliedCorrections, apply_corrections
from workbench_core.backend.data.expected_inputs import ExpectedInputs, expected_inputs
from workbench_core.backend.data.framing import frame_for
from workbench_core.backend.data.generated import generated, generated_points
from workbench_core.backend.data.halves import group_numbers, is_held_back, refuse_empty_half
from workbench_core.backend.data.inputs.base import Details, Inputs
from workbench_core.backend.data.inputs.ids import as_ids_if_wanted
from workbench_core.backend.data.listing import Listing, join
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.seeding import seeded
from workbench_core.backend.data.sources import download, live_data
from workbench_core.backend.data.sources.datasets.opening import load_reference
from workbench_core.backend.data.sources.datasets.reader import read_loaded
from workbench_core.backend.data.sources.other_tasks import advice_for
from workbench_core.backend.data.splits import SPLITS
from workbench_core.backend.data.splitting import split_listing, split_warnings
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.task_guess import other_task
from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog import bundled
from workbench_core.spec.catalog.sources import DOWNLOADS, GENERATED, PLANES
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.data_options import (
    PLANE_OPTIONS,
    SPECIFIC_OPTIONS,
    DataOptions,
)
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.host_paths import refuse_data_on_host
from workbench_core.spec.experiment.live import is_live
from workbench_core.spec.experiment.user_code import split_reference
from workbench_core.spec.protocol.base import Progress, ignore_progress

_HEADERS_READ = 256
"""How many samples of each source are looked at to choose the shape."""
_USER_SAMPLES_HASHED = 64


@dataclass(frozen=True)
class SplitDataset:
    """An experiment's samples and targets, with the sample indices of each split."""

    options: DataOptions
    seed: int
    task: str
    listing: Listing
    inputs: Inputs
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    warnings: list[str]
    details: Details
    """What else a model must know of the data, such as a vocabulary. The run's plan keeps it."""
    corrections: AppliedCorrections

    @property
    def targets(self) -> Targets:
        return self.listing.targets

    @property
    def store(self) -> Store:
        return self.listing.store

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample as the model sees it."""
        return self.inputs.shape

    @property
    def classes(self) -> list[str]:
        return self.targets.classes

    @property
    def labels(self) -> np.ndarray:
        """Each sample's class. They are all 0 unless `targets.one_class_each`."""
        return self.targets.labels

    @property
    def splits(self) -> dict[str, np.ndarray]:
        return dict(zip(SPLITS, (self.train, self.val, self.test), strict=True))

    @cached_property
    def groups(self) -> np.ndarray:
        """Each sample's group as a number, which is its own index if the data is not grouped."""
        return group_numbers(self.listing)

    @property
    def validated(self) -> np.ndarray:
        """The samples that validation sees during training: `val`, less any that are held back."""
        if not self.options.hold_back:
            return self.val
        return self.val[~is_held_back(self.groups[self.val])]

    def open_to_inspection(self, split: str) -> np.ndarray:
        """The samples of a split that may guide choices: all but those that are held back."""
        if split not in self.splits:
            raise InputError(f"There is no split '{split}'. {suggest(split, self.splits)}")
        return self.validated if split == "val" else self.splits[split]

    def read(
        self, index: int, epoch: int = 0, at_least: int = 0, buffer: np.ndarray | None = None
    ) -> np.ndarray:
        """One sample at its own size. Raises `BadSample`.

        See `images.decode` for `at_least` and `buffer`.
        """
        if not (self.store.runs_user_code and self.options.worker_seeding):
            return self.store.in_epoch(epoch).read_into(buffer, int(index), self.shape[0], at_least)
        draw = keyed.uniform(np.array([index]), self.seed, keyed.USER, epoch)[0]
        with seeded(int(draw * 2**32)):
            return self.store.read(int(index), self.shape[0], at_least)

    def some_training_samples(self, most: int) -> Iterator[np.ndarray]:
        """Up to `most` evenly spaced training samples, without those that cannot be read."""
        count = len(self.train)
        for index in self.train[evenly_spaced(count, min(count, most))]:
            with suppress(BadSample):
                yield self.read(index)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes when a sample, a target, the shape or a split does."""
        digest = hashlib.sha256(self.store.digest + repr((self.classes, self.shape)).encode())
        digest.update(self.targets.digest + self.inputs.digest)
        for indices in (self.labels, self.train, self.val, self.test):
            digest.update(indices.astype("<i8").tobytes() + b"|")
        if self.store.runs_user_code:
            contents = self._hash_some_samples()
            # A Dataset with a random generator of its own never repeats, so it cannot be compared.
            if contents == self._hash_some_samples():
                digest.update(contents)
        return digest.hexdigest()

    def _hash_some_samples(self) -> bytes:
        digest = hashlib.sha256()
        with seeded(self.seed):
            for index in evenly_spaced(len(self.store), _USER_SAMPLES_HASHED):
                with suppress(BadSample):
                    digest.update(self.store.read(index, self.shape[0]).tobytes())
        return digest.digest()


def takes_float32(experiment: Experiment) -> bool:
    """Whether the models are graphs or a library's, whose input is always a batch of float32."""
    return not any(
        spec.python_files() or is_live(spec.source) or spec.embedded_ids is not None
        for spec in experiment.models.values()
    )


def dataset_of(experiment: Experiment, progress: Progress = ignore_progress) -> SplitDataset:
    """The data of an experiment, split by its seed or by `data.split_seed`."""
    embedded = next(iter(experiment.models.values())).embedded_ids
    expected = expected_inputs(experiment)
    options, seed, task = with_own_tokenizer(experiment), experiment.seed, experiment.task
    float32 = takes_float32(experiment)
    dataset = open_dataset(options, seed, task, progress, embedded, expected, float32)
    if dataset.listing.batch_size not in (None, experiment.train.batch_size):
        dataset.warnings.append(
            f"Your DataLoader has batches of {dataset.listing.batch_size}, but the run follows "
            f"train.batch_size, which is {experiment.train.batch_size}."
        )
    return dataset


def with_own_tokenizer(experiment: Experiment) -> DataOptions:
    """The data's options, with the model's own tokenizer in place of `auto` if it has one."""
    options, spec = experiment.data, next(iter(experiment.models.values()))
    if options.tokenizer != "auto" or not reader_of(experiment.task).takes_tokenizer:
        return options
    own = spec.provider.load()().own_tokenizer(spec)
    if own is None and options.stored_tokenizer and isinstance(spec.weights, Path):
        own = str(spec.weights)  # It may have been that of an earlier run, which is now gone.
    return options if own is None else options.model_copy(update={"tokenizer": own})


def open_dataset(
    options: DataOptions,
    seed: int,
    task: str,
    progress: Progress = ignore_progress,
    embedded_ids: int | None = None,
    expected: ExpectedInputs | None = None,
    float32_only: bool = False,
) -> SplitDataset:
    """Lists, joins and splits the sources. Raises `InputError` if there is nothing to train on.

    `embedded_ids` is the number of ids that the model's first layer looks up, if it does so.
    `expected` is what its pretrained weights expect of images. The result's options follow it.
    `float32_only` says that it can take no tensors of another type from a user's Dataset.
    """
    reader = reader_of(task)
    split_seed = options.seed_of_split(seed)
    try:
        with seeded(split_seed):  # A user's Dataset may draw its samples as it is made.
            parts = [
                read_source(source, options, task, progress, float32_only)
                for source in options.sources
            ]
            listing = join(parts)
            if not listing.inputs.are_images:
                expected = None
            if expected is not None:
                options = expected.with_framing(options)
            listing.store.convert_by(Conversion(first_rules=options.first_rules))
            inputs = listing.inputs.sized(_shapes_in(parts), options, reader.channels)
    except InputError as error:
        raise InputError(str(error), error.key or "data.source") from None
    if options.group_by and listing.groups is None:
        raise InputError("data.group_by needs every source to be a table.", "data.group_by")
    if listing.targets.spatial:
        listing.targets.frame = frame_for(options, inputs.shape[1], inputs.shape[2])
    splits = split_listing(listing, parts, options, split_seed)
    splits, corrections = apply_corrections(listing, parts, splits, options)
    train, val, test = splits
    if not len(train):
        raise InputError("The data has no training samples. Add a train split.", "data.source")
    if options.folds != "off" and listing.fitted_to is not None:
        listing = listing.fitted_to(train)
        inputs = listing.inputs.sized(_shapes_in([listing]), options, reader.channels)
    if listing.encoded is not None:
        listing = listing.encoded(listing, parts, train)
        inputs = listing.inputs
    inputs = inputs.fitted(listing.store, train, np.concatenate([val, test]), options)
    if not inputs.are_untouched:
        inputs = as_ids_if_wanted(inputs, listing.store, options, embedded_ids)
    if options.hold_back:
        refuse_empty_half(group_numbers(listing)[val])
    warnings = [
        *listing.warnings,
        *inputs.warnings(),
        *split_warnings(listing, splits, options),
        *_option_warnings(listing, inputs, options),
    ]
    if expected is not None:
        warnings.extend(expected.warnings(options, inputs.shape[0]))
        options = expected.with_normalisation(options, inputs.shape[0])
    details = inputs.details() | listing.targets.prepare(train, inputs.shape)
    return SplitDataset(
        options, seed, task, listing, inputs, train, val, test, warnings, details, corrections
    )


def read_source(
    source: str, options: DataOptions, task: str, progress: Progress, float32_only: bool = False
) -> Listing:
    """Lists live data, a download, a bundled or generated dataset, or a path, for the task."""
    refuse_data_on_host(source)
    if is_live(source):
        return live_data.read(source, options, task, progress, float32_only)
    if split_reference(source) and not options.first_rules:
        loaded = load_reference(source)
        return read_loaded(loaded, source, options, task, progress, None, float32_only)
    reader = reader_of(task)
    if source in DOWNLOADS and reader.from_download is not None:
        return reader.from_download(download.read(source.partition(":")[2], progress))
    path = bundled.datasets().get(source, Path(source))
    try:
        if source in PLANES:
            path = generated_points(source, options, progress)
        elif source in GENERATED:
            path = generated(source, progress)
        reference = split_reference(source)
        file = reference[0] if reference else path
        if not file.exists():
            default = TASKS.get(task).data
            raise InputError(f"The data source {file} does not exist. Name a path, or {default}.")
        listing = reader.read(path, options, progress)
        if source in PLANES:
            listing.options_used += PLANE_OPTIONS
        return listing
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
    except InputError as error:
        suited = other_task(path, options, task, progress)
        if suited is None or f"task to {suited}" in str(error):
            raise
        raise InputError(f"{error} {advice_for(suited)}", error.key or "task") from None


def _shapes_in(parts: list[Listing]) -> Counter[tuple[int, ...]]:
    """How often each shape occurs among some evenly spaced samples of every source."""
    shapes: Counter[tuple[int, ...]] = Counter()
    failures = []
    for part in parts:
        for index in evenly_spaced(len(part.store), _HEADERS_READ):
            try:
                shapes[part.store.header(index)] += 1
            except BadSample as error:
                failures.append(f"{part.store.name(index)}: {error}")
    if not shapes:
        raise InputError(f"No sample opens. {failures[0]}.")
    return shapes


def _option_warnings(listing: Listing, inputs: Inputs, options: DataOptions) -> Iterator[str]:
    """Names each option that was set, but that neither the reader nor the inputs look at."""
    used = {*listing.options_used, *inputs.options_used}
    if inputs.are_images and options.channels not in ("auto", inputs.shape[0]):
        used.discard("channels")  # The task's reader has overruled it.
    for name in SPECIFIC_OPTIONS:
        if name not in used and getattr(options, name) != DataOptions.model_fields[name].default:
            yield f"data.{name} has no effect on this kind of data."
    if listing.store.runs_user_code and options.cache in ("memory", "disk"):
        yield "data.cache has no effect: your Dataset is read afresh in each epoch."
    if inputs.are_untouched and options.draft == "on":
        yield "data.draft has no effect: your Dataset decodes its images itself."

"""Requests about an experiment's data: its summary, its audit, its images and its loaders."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import ExperimentField, Model, Request
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.reading import Reading


class DataSummary(Model):
    """What listing the source shows, without reading every sample."""

    classes: list[str]
    samples: dict[str, int]
    """The number of samples in each split."""
    input_shape: tuple[int, ...]
    loader: str
    """A sentence that says which loader will be used and why, or why it cannot be."""
    warnings: list[str]
    origin: list[str]
    """A description of each source that Trickbench generates itself."""
    reading: Reading
    left_out: int
    """How many files or rows were found to be faulty while listing."""


@dataclass(frozen=True)
class DataSummaryRequest(Request[DataSummary]):
    """Asks for a quick summary of the data."""

    experiment: ExperimentField
    afresh: bool = False
    """Whether to list the source again, however lately that was done."""


@dataclass(frozen=True)
class ColumnNamesRequest(Request[list[str]]):
    """Asks for the header of a table that was refused. Data that is no table has none."""

    experiment: ExperimentField


@dataclass(frozen=True)
class DataFilesRequest(Request[list[Path]]):
    """Asks for every file that the data is read from."""

    experiment: ExperimentField


class AugmentedSample(Model):
    """One training image before and after augmentation."""

    label: str
    """Its class, or empty if the task has no class for each sample."""
    views: EncodedImage
    """A stack: the image without augmentation, and then as each of the first epochs has it."""
    name: str = ""
    file: Path | None = None
    """The image file that holds this sample alone, if there is one."""


@dataclass(frozen=True)
class AugmentationPreviewRequest(Request[list[AugmentedSample]]):
    """Asks how augmentation changes the first few training images."""

    experiment: ExperimentField


class SampleProblem(Model):
    """A file or row that cannot be used, or that should be removed."""

    path: str
    reason: str


class LeakedCopy(Model):
    """One of several identical samples that lie in different splits."""

    path: str
    split: str


class ImageSizes(Model):
    """The sizes of the images in the data, each as width and height."""

    smallest: tuple[int, int]
    commonest: tuple[int, int]
    largest: tuple[int, int]
    distinct: int
    """The number of different sizes."""


class AuditReport(Model):
    """What reading every sample found. `check-data --json` prints it."""

    classes: list[str]
    samples: int
    """The number of usable samples."""
    counts: dict[str, list[int]]
    """For each split, the number of samples of each class."""
    splits: dict[str, int]
    """The number of usable samples in each split."""
    input_shape: tuple[int, ...]
    sizes: ImageSizes | None
    """None if the data holds no images."""
    features: list[str]
    """The names of a table's input columns."""
    mean: list[float]
    """The mean of each channel or feature over the training split."""
    std: list[float]
    unreadable: int
    problems: list[SampleProblem]
    leaks: list[list[LeakedCopy]]
    warnings: list[str]
    reading: Reading


@dataclass(frozen=True)
class AuditRequest(Request[AuditReport]):
    """Asks for every sample to be read and checked."""

    experiment: ExperimentField


class LoaderTiming(Model):
    """One loader's speed on the data. `race-loaders --json` prints a list of these."""

    loader: str
    samples: int
    first: float | None
    """Samples per second in the first epoch, or None if the loader did not run."""
    later: float | None
    """Samples per second in a later epoch, when caches are warm."""
    problem: str | None
    """Why the loader did not run."""
    notes: list[str]


@dataclass(frozen=True)
class LoaderBenchmarkRequest(Request[list[LoaderTiming]]):
    """Asks for every loader to be timed on the same samples, without a model."""

    experiment: ExperimentField

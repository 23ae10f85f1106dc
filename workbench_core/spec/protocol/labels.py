"""Requests for the samples that may need correcting: wrong labels, and copies across splits."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import ExperimentField, Model, Request
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.samples import Cell


class ListedSample(Model):
    """A sample, with all that a row of the list of corrections says of it."""

    path: str
    label: str
    """Its class, after any correction. It is empty if the task has no one class for a sample."""
    split: str
    sample: str
    """Its name in a list of corrections."""
    was: str
    """The class that its source gives it."""
    check: str
    """The hash by which a list of corrections notices that it has changed."""
    index: int
    """Its index in the whole data."""


class Suspect(ListedSample):
    """A sample whose label is probably wrong."""

    suggested: str
    confidence: float
    """The probability of `suggested`, from classifiers that never saw the sample's label."""
    text: str = ""
    """The start of the sample, if it is a text."""


class SuspectList(Model):
    """The suspects among a run's samples, likeliest first."""

    suspects: list[Suspect]
    examined: int
    classes: list[str]
    agreement: float
    """The share of the examined samples whose label the classifiers predicted."""
    notes: list[str]
    """Whatever qualifies the list, such as that the model has memorised its labels."""


@dataclass(frozen=True)
class SuspectsRequest(Request[SuspectList]):
    """Asks which of a run's training and validation samples are probably mislabelled."""

    run: Path
    data: tuple[Path, ...] = ()
    """Where the run's data is, if it has moved."""
    device: str = "auto"


class DuplicatePair(Model):
    """Two samples in different splits, of which one looks like a copy of the other."""

    first: ListedSample
    """The one in the earlier split, in the order train, val, test."""
    second: ListedSample
    similarity: float
    """The correlation of their detail, once they are aligned. It is 1 for equal samples."""
    exact: bool
    mirrored: bool


class DuplicateList(Model):
    """The pairs in some data, the most alike first."""

    pairs: list[DuplicatePair]
    examined: int
    are_images: bool
    """Other samples are paired only if they are equal."""


@dataclass(frozen=True)
class DuplicatesRequest(Request[DuplicateList]):
    """Asks for the validation and test samples that have a copy in another split."""

    experiment: ExperimentField


class SampleView(Model):
    """What the window shows of a sample: a picture, or else its cells."""

    index: int
    path: str
    image: EncodedImage | None
    cells: list[Cell]


@dataclass(frozen=True)
class RunSampleViewsRequest(Request[list[SampleView]]):
    """Asks for some samples of a run's data, by their indices."""

    run: Path
    samples: list[int]
    data: tuple[Path, ...] = ()


@dataclass(frozen=True)
class DataSampleViewsRequest(Request[list[SampleView]]):
    """Asks for some samples of an experiment's data, by their indices."""

    experiment: ExperimentField
    samples: list[int]

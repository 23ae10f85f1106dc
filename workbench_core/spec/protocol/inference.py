"""Requests that use a run's trained weights: evaluation and prediction."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from workbench_core.spec.protocol.base import Model, Request
from workbench_core.spec.protocol.curves import Curves
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.worst_samples import ImageMarks, SamplePictures, WorstSample

MOST_GENERATED = 100_000
"""The most images that one request has a generative model make."""
LARGEST_SEED = 2**63 - 1


class Bounds(Model):
    """The ends of a score's 95% interval. They are None if too few samples were scored."""

    low: float | None
    high: float | None


class ClassScore(Model):
    """A classifier's scores on one class."""

    name: str
    precision: float
    recall: float
    f1: float
    support: int
    """The number of samples that have this label."""
    intervals: dict[str, Bounds]
    """The intervals of `precision`, `recall` and `f1`."""


class LabelScore(ClassScore):
    """A multi-label model's scores on one label. `intervals` also has that of `ap`."""

    ap: float | None
    """The average precision, or None if no sample has the label."""


class BreakdownRow(Model):
    """The scores on one class, or on one target."""

    name: str
    scores: dict[str, float | None]
    """A score is None where it is undefined, as for a class that never occurs."""
    intervals: dict[str, Bounds]
    support: int


class Breakdown(Model):
    """A task's scores, class by class."""

    noun: str
    """What a row is about, such as "Class" or "Target"."""
    titles: dict[str, str]
    """The title of each of a row's `scores`. The first is the main one."""
    counted: str
    """What a row's `support` counts, such as "Objects"."""
    rows: list[BreakdownRow]


class Scatter(Model):
    """The true and the predicted value of evenly spaced samples."""

    name: str
    true: list[float]
    predicted: list[float]


class Mistake(Model):
    """A sample that the classifier got wrong."""

    path: str
    label: str
    prediction: str
    confidence: float
    text: str = ""
    """The start of the sample, if it is a text."""


class SampleOutcome(NamedTuple):
    """What a classifier predicted for one sample. The sample and its classes are indices."""

    sample: int
    label: int
    prediction: int
    confidence: float


class Scored(Model):
    """The samples that an evaluation scored."""

    split: str
    samples: int
    groups: int | None = None
    """The number of groups that the samples form, if the data is grouped."""
    held_back: bool = False
    """Whether they are only the half of the validation split that the run never looked at."""
    chose_weights: bool = False
    """Whether the run chose its weights by its scores on them, which flatters those scores."""
    failure: str | None = None
    """If the run has failed, a sentence that says so, and which weights were scored."""
    device: str = "cpu"
    """Where the model ran, such as `cuda:0`."""
    device_warning: str | None = None
    """Why the CPU took the place of a GPU, if it did."""


class ClassEvaluation(Scored):
    """A classifier's scores on a split. `evaluate --json` leaves out `each` and `pictures`."""

    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    intervals: dict[str, Bounds]
    """The intervals of `accuracy`, `balanced_accuracy` and `macro_f1`."""
    classes: list[ClassScore]
    confusion: list[list[int]] | None
    """A row for each label and a column for each prediction, or None with too many classes."""
    worst: list[Mistake]
    each: list[SampleOutcome]
    """Every sample, in rising order of the probability that was given to its label."""
    curves: Curves | None = None
    """None if there are too many samples and classes to keep all their probabilities."""
    pictures: list[SamplePictures] = Field(default_factory=list)
    """Those of `worst`."""


class MetricEvaluation(Scored):
    """The validation metrics on a split, for a task that has no class for each sample."""

    metrics: dict[str, float]
    intervals: dict[str, Bounds]
    """The interval of each of `metrics`."""
    labels: list[LabelScore]
    """The scores on each label, if a sample can have several. Otherwise it is empty."""
    breakdown: Breakdown | None = None
    curves: Curves | None = None
    scatter: Scatter | None = None
    ranked_by: str = ""
    """The title of the score that chose `worst`."""
    worst: list[WorstSample] = Field(default_factory=list)
    pictures: list[SamplePictures] = Field(default_factory=list)
    """Those of `worst`. `evaluate --json` leaves them out."""
    class_names: list[str] = Field(default_factory=list)
    """The names of the classes of the masks and boxes in `pictures`."""
    explanations: list[str] = Field(default_factory=list)
    """What the task says that its scores mean. `evaluate --json` has them among its `notes`."""


Evaluation = ClassEvaluation | MetricEvaluation


@dataclass(frozen=True)
class EvaluateRequest(Request[Evaluation]):
    """Asks for a run's weights to be scored on one split of its own data."""

    run: Path
    split: str
    data: tuple[Path, ...] = ()
    """Where the run's data is, if it has moved."""
    device: str = "auto"
    """Where to run the model. It takes the values of `train.device`."""


class SampleImage(Model):
    """One sample of the data, as validation sees it."""

    path: str
    image: EncodedImage | None
    """None for a row of features, and for a sample that cannot be read."""
    text: str = ""
    """The start of the sample, if it is a text."""


@dataclass(frozen=True)
class SampleImagesRequest(Request[list[SampleImage]]):
    """Asks for pictures of some samples of a run's data, as that run read them."""

    run: Path
    samples: list[int]
    data: tuple[Path, ...] = ()


class DirectInputs(Model):
    """What a model is asked to predict from, apart from files."""

    sentences: tuple[str, ...] = ()
    generated: int = 0
    """How many new samples a generative model is to make."""
    seed: int | None = None
    """The seed of their noise, or of a language model's draws. By default it is the run's own."""
    length: int | None = None
    """How many tokens a language model adds to each of `sentences`, which are then its prompts.

    Like the next two, it is by default the run's own task option of that name.
    """
    temperature: float | None = None
    top_k: int | None = None

    @property
    def sampling(self) -> dict[str, int | float]:
        """Those of a language model's settings that are given."""
        given = {"length": self.length, "temperature": self.temperature, "top_k": self.top_k}
        return {name: value for name, value in given.items() if value is not None}


class PreviewedPrediction(Model):
    """The model's prediction for one sample."""

    path: str
    lines: list[str]
    """A caption, with the main result first."""
    image: EncodedImage | None
    """None for a row of features."""
    id: str | None = None
    """The id column's name and this row's value in it, if the table has such a column."""
    shows_input: bool = False
    """Whether `image` is the sample itself, with nothing drawn on it."""
    marks: ImageMarks | None = None
    """The predicted mask and boxes, to be drawn on `image`."""


class PredictionPreview(Model):
    """The model's predictions for the first few samples."""

    run: str
    """The name of the run's file."""
    titles: list[str]
    """A column title for each line of a caption."""
    shown: list[PreviewedPrediction]
    problems: list[SampleProblem]
    """The first few samples that could not be read."""
    warnings: list[str]
    explanation: str = ""
    """What the captions mean, if the task has to say."""
    class_names: list[str] = Field(default_factory=list)
    has_more: bool = False
    """Whether there are more predictions than those shown."""
    continues_prompts: bool = False
    """Whether each caption's two lines are a prompt and the text that follows it."""


@dataclass(frozen=True)
class PredictionPreviewRequest(Request[PredictionPreview]):
    """Asks for predictions to show in the window. It writes nothing."""

    run: Path
    inputs: list[Path]
    device: str = "auto"
    direct: DirectInputs | None = None
    most: int = 60


class SavedPredictions(Model):
    """How many samples were predicted, and which could not be read."""

    count: int
    problems: list[SampleProblem]
    warnings: list[str]
    """How the samples differ from those that the model was trained on."""
    images: Path | None = None
    """The folder that holds the images which the table names, if there are any."""
    explanation: str = ""


@dataclass(frozen=True)
class SavePredictionsRequest(Request[SavedPredictions]):
    """Asks for the prediction for every sample to be written to the table `out`."""

    run: Path
    inputs: list[Path]
    out: Path
    replace: bool = False
    device: str = "auto"
    direct: DirectInputs | None = None

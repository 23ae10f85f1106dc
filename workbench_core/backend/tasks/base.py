"""The base class of all tasks, and the values that pass between a task and the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.framing import Frame, frame_for
from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.targets.base import IGNORED
from workbench_core.backend.tasks.cross_entropy import repeatable_cross_entropy
from workbench_core.backend.tasks.focal import focal_cross_entropy
from workbench_core.backend.tasks.inspection import Comparison, Overlay, Results, SampleRanking
from workbench_core.backend.tasks.metrics import Metric
from workbench_core.backend.tasks.schema import Schema
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.options import idle_options
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.faults import Fix
from workbench_core.spec.experiment.formatting import metric_title
from workbench_core.spec.experiment.nodes import Node
from workbench_core.spec.protocol.curves import Curves
from workbench_core.spec.protocol.inference import Breakdown, Scatter
from workbench_core.studies.evaluation.labels import LabelScores

Models = Mapping[str, Callable[..., Any]]
"""The models by name. In training, tricks may have wrapped them."""
Tables = dict[str, dict[str, np.ndarray]]
"""Rows for the run file: the columns of each table, by the table's name below `/images`."""
PerSampleFunction = Callable[[Tensor, Tensor], Tensor]
"""Takes outputs and targets, and returns one value for each sample."""


class Tally(NamedTuple):
    """A mean that is kept undivided, so that batches and ranks of any size add up exactly."""

    sum: Tensor
    weight: Tensor | int

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.sum + other.sum, self.weight + other.weight)


def tallied(values: Mapping[str, Tensor]) -> dict[str, Tally]:
    """The tally of each metric, from its value for each sample."""
    return {name: Tally(each.sum(), len(each)) for name, each in values.items()}


def add_tallies(totals: dict[str, Tally], tallies: Mapping[str, Tally]) -> None:
    """Adds each tally to the total of the same name, in place."""
    for name, tally in tallies.items():
        totals[name] = totals[name].plus(tally) if name in totals else tally


@dataclass(frozen=True)
class Loss:
    """A micro-batch's summed loss. The engine divides it by the weight of the whole step."""

    sum: Tensor
    weight: Tensor | int
    metrics: dict[str, Tally] = field(default_factory=dict)
    outputs: Any = None
    """The model's detached outputs, which `Task.preview` gets."""

    def voided(self) -> "Loss":
        """A copy that counts for nothing. Its backward pass still runs, as other ranks wait."""
        metrics = {name: Tally(tally.sum * 0, 0) for name, tally in self.metrics.items()}
        return Loss(self.sum * 0, 0, metrics, self.outputs)


@dataclass
class Objective:
    """The changes that tricks make to the training loss.

    Validation keeps the plain loss, so that runs with different tricks can be compared.
    """

    class_weights: Tensor | None = None
    smoothing: float = 0.0
    gamma: float = 0.0
    """The exponent of the focal loss. 0 gives the plain loss."""
    loss: PerSampleFunction | None = None
    """The user's own loss, which replaces the task's."""
    metrics: dict[str, PerSampleFunction] = field(default_factory=dict)
    """The user's own metrics, by name."""

    def cross_entropy(self, logits: Tensor, targets: Tensor, ignored: int = IGNORED) -> Tensor:
        """The summed cross-entropy, with the class weights, the label smoothing and the focus."""
        if self.gamma:
            return focal_cross_entropy(
                logits, targets, self.gamma, self.class_weights, self.smoothing, ignored, "sum"
            )
        return repeatable_cross_entropy(
            logits,
            targets,
            weight=self.class_weights,
            ignore_index=ignored,
            reduction="sum",
            label_smoothing=self.smoothing,
        )

    @contextmanager
    def without_focus(self) -> Iterator[None]:
        """Inside the block `gamma` is 0, so that a trick can measure the loss without it."""
        gamma, self.gamma = self.gamma, 0.0
        try:
            yield
        finally:
            self.gamma = gamma

    def own_metrics(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """The user's own metrics, for each sample of a batch."""
        return {name: metric(outputs, targets) for name, metric in self.metrics.items()}


@dataclass(frozen=True)
class Phase:
    """A part of a step with one loss and one optimizer. Most tasks have one; a GAN has two."""

    name: str
    """The loss is recorded as `train/NAME`."""
    trains: tuple[str, ...]
    """The models whose weights this phase's optimizer updates."""
    loss: Callable[[Models, Batch], Loss]
    every: int = 1
    """The phase runs in the first step, and then once in this many steps."""

    def tallies(self, loss: Loss) -> dict[str, Tally]:
        """The loss and its metrics, under the names that they are recorded by."""
        return {self.name: Tally(loss.sum.detach(), loss.weight), **loss.metrics}


class ValidationOutput(NamedTuple):
    """What a task computes from one validation batch."""

    means: Mapping[str, Tensor | Tally]
    """The metrics that are means, each as a tensor with a value for each sample.

    A mean over pixels or tokens is a `Tally` of each sample's sum and count. A `Tally` of the whole
    batch will do where a model offers nothing finer, but not for the main metric.
    """
    raw: Any = None
    """What any other metric needs. `Task.compute_metrics` gets those of all batches and ranks."""


@dataclass(frozen=True)
class TaskPrediction:
    """What a trained model predicts for one sample."""

    rows: list[tuple[object, ...]]
    """Cells for the task's `columns`. An image is saved as a file, and its cell names the file."""
    lines: list[str]
    """A caption for the window, with the most important line first."""
    picture: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    """For a classifier, the probability of each class."""
    overlay: Overlay | None = None
    """The mask and boxes of `picture`, so that the window can draw them on the input itself."""


class Task(ABC):
    """One kind of problem: what its models put out, and how they are trained and scored.

    A subclass must define `columns`, `loss`, `validation_step`, `predict` and `script_parts`.
    """

    columns: tuple[str, ...]
    """The columns of the table that `predict` writes, after `path`."""
    own_hooks: tuple[str, ...] = ("change_batch", "loss", "metric")
    """Which of a user's methods on batches and outputs the task can call."""
    untraceable = ""
    """The reason, if a traced program such as pt2 or ONNX cannot hold the model."""
    validates_loss = True
    """Whether validation reports a `loss`."""
    accepts_several_outputs = False
    """Whether a model may return a tuple, of which each member is trained on the targets."""
    legend = ""
    """The caption of the task's pictures in the monitor."""
    activation = ""
    """The function that turns the model's outputs into probabilities, which model files name."""
    has_decision_boundary = False
    """Whether each sample gets one class, so that the task has `class_probabilities`."""
    takes_any_length = False
    """Whether the model takes token ids, batch x length, of any length up to the input shape's."""
    batches_vary_in_length = False
    """Whether training batches are padded only to their own longest sample."""
    demonstrates = False
    """Whether it has a `demonstrate` method."""
    token_tally = ""
    """The training metric whose weight counts a step's tokens, if speed is also given in those."""
    weighs_positives = False
    """Whether a class's weight sets its positives against its negatives.

    Otherwise it sets the class against the others, and the loss is divided by the sum of weights.
    """

    def __init__(
        self, experiment: Experiment, schema: Schema, preprocessing: Preprocessing | None = None
    ) -> None:
        """Without `preprocessing` it has no data, and can only describe its models and predict."""
        self.experiment = experiment
        self.schema = schema
        self._preprocessing = preprocessing
        self.entry = TASKS.get(experiment.task)
        self.objective = Objective()

    @property
    def preprocessing(self) -> Preprocessing:
        assert self._preprocessing is not None
        return self._preprocessing

    @property
    def dataset(self) -> SplitDataset:
        return self.preprocessing.dataset

    @property
    def frame(self) -> Frame:
        """For a task on images, how they are fitted to the model's input."""
        _, height, width = self.schema.shape
        return frame_for(self.experiment.data, height, width)

    # Building the models. `model` is a model's name, such as "main".

    def input_shape(self, model: str) -> tuple[int, ...]:
        """The shape of one sample of the model's input, or of the first of its inputs."""
        form, listed = self.input_form(model), self.experiment.models[model].options.inputs
        if form is not None and listed and listed[0] in form.labels:
            return form.tensors[form.labels.index(listed[0])].shape[1:]
        return self.schema.shape

    def input_form(self, model: str) -> InputForm | None:
        """The tensors that the model gets, if they come from a user's Dataset as they are."""
        return self.schema.input_form

    def sample(self, model: str) -> InputForm | tuple[int, ...]:
        """All that it takes to make up an input for the model."""
        return self.input_form(model) or self.input_shape(model)

    def loss_activation(self, model: str) -> str:
        """The function that the loss applies to the model's outputs, if they are logits."""
        return self.activation

    def outputs(self, model: str) -> int:
        """The number that "classes" or "outputs" stands for in a layer's arguments."""
        return len(self.schema.classes)

    def sizes(self) -> dict[str, int]:
        """The constructor arguments that the data decides, for a model that is not a graph."""
        return {}

    def example(self, model: str) -> tuple[Any, ...]:
        """The arguments for a training pass over two made-up samples. They are always the same."""
        generator = torch.Generator().manual_seed(0)
        if form := self.input_form(model):
            return (form.made_up(generator=generator),)
        if self.schema.has_ids:
            return (torch.randint(2, (2, *self.input_shape(model)), generator=generator),)
        return (torch.randn(2, *self.input_shape(model), generator=generator),)

    def example_targets(self, outputs: Tensor) -> Tensor:
        """Made-up targets of the right shape and type, from the model's `outputs`."""
        return outputs.argmax(dim=1) if self.schema.classes else outputs

    def check_output(self, model: str, shape: tuple[int, ...]) -> None:  # noqa: B027
        """Raises `InputError` unless an output of that shape suits the loss."""

    def head_for(self, model: str, shape: tuple[int, ...], last: Node) -> Fix | None:
        """The editor's fix for a graph whose `last` node puts out the wrong `shape`."""
        return None

    def token_mask(self, inputs: Any) -> Tensor | None:
        """Batch x length, and False at padding. It is None unless the inputs are padded ids."""
        return None

    def check_models(self, models: Mapping[str, nn.Module]) -> list[str]:
        """Tries the models before they train. It returns warnings, or raises `InputError`.

        They are on the CPU. Their modes and the random generators are restored afterwards.
        """
        return []

    # Training.

    def phases(self) -> tuple[Phase, ...]:
        """The phases of a step, in order."""
        return (Phase("loss", ("main",), self.loss),)

    @abstractmethod
    def loss(self, models: Models, batch: Batch) -> Loss:
        """Runs the forward pass on a training micro-batch."""

    def smoothed_target(self, device: torch.device) -> Tensor:
        """The probabilities that the loss aims at for one label, as label smoothing's evidence.

        At zero logits, the gradient of cross-entropy is 1 / classes minus those probabilities.
        """
        classes = self.outputs("main")
        logits = torch.zeros(1, classes, device=device, requires_grad=True)
        first_class = logits.argmax(dim=1)
        if self.dataset.targets.one_class_each:
            loss = self.loss(
                {"main": lambda _: logits}, {"inputs": None, "targets": first_class}
            ).sum
        else:
            loss = self.objective.cross_entropy(logits, first_class)
        loss.backward()
        assert logits.grad is not None
        return 1 / classes - logits.grad[0]

    def unmet_need(self, needs: Collection[Capability]) -> str | None:
        """Why a trick with those `needs` cannot be used in this experiment, if it cannot.

        Override it where an option or a model takes away what the task's entry provides.
        """
        return self.entry.unmet_need(needs)

    def warnings(self) -> list[str]:
        """What the user should know about the task's settings. The run records these."""
        return idle_options(self.experiment.task_options, "task_options")

    def preview(self, models: Models, batch: Batch, outputs: Any) -> Tables:
        """What the monitor shows of a training batch.

        The models are in eval mode, and `outputs` are those of the step's `Loss`.
        """
        return {}

    def class_probabilities(self, models: Models, inputs: Tensor) -> Tensor:
        """Samples x classes, from which the decision boundary is drawn."""
        raise NotImplementedError

    # Validating.

    @abstractmethod
    def validation_step(self, models: Mapping[str, nn.Module], batch: Batch) -> ValidationOutput:
        """Scores one validation batch. The models are in eval mode, and gradients are off."""

    def compute_metrics(self, raw: list[Any]) -> dict[str, Metric]:
        """The metrics that are not means, from each batch's `ValidationOutput.raw`, in order."""
        return {}

    def label_scores(self, raw: list[Any], groups: np.ndarray) -> LabelScores:
        """The scores on each label that `evaluate` adds to the metrics, if the task has any.

        `groups` has the group of each sample in `raw`.
        """
        return LabelScores([], {})

    def visualize(self, raw: list[Any]) -> Tables:
        """What the monitor shows of a validation, from each batch's `ValidationOutput.raw`."""
        return {}

    def spot_checks(self, total_steps: int, device: torch.device) -> int:
        """How often a run scores a part of the validation split, besides its validations."""
        return 0

    def demonstrate(
        self, models: Mapping[str, nn.Module], raw: list[Any], device: torch.device
    ) -> Tables:
        """Like `visualize`, for what is too costly for every validation and needs the models.

        It follows each spot check and the last validation. Gradients are off, the models are in
        eval mode, and `raw` is empty if there is no validation split.
        """
        raise NotImplementedError

    # Evaluating a trained model, unless each sample has one class.

    def breakdown(self, results: Results) -> Breakdown | None:
        """The scores on each class or target, if the task has any."""
        return None

    def curves(self, results: Results) -> Curves | None:
        """ROC and the other curves, if the model gives each sample a probability for each class."""
        return None

    def scatter(self, results: Results) -> Scatter | None:
        """The predicted against the true values, if the model predicts a number."""
        return None

    def rank_samples(self, results: Results) -> SampleRanking:
        """What the worst samples are chosen by. By default, it is their part in the main metric."""
        name = self.entry.main_metric.removeprefix("val/")
        scores = results.metrics[name].values(results.rows)
        return SampleRanking(metric_title(name), scores, self.entry.higher_is_better)

    def compare(self, models: Models, batch: Batch, index: int) -> Comparison:
        """The truth and the prediction for sample `index`, which is alone in a batch on the CPU."""
        inputs = batch["inputs"]
        size = tuple(inputs.shape[2:]) if self.dataset.inputs.has_image_axes else ()
        (prediction,) = self.predict(models, inputs, [size])
        return Comparison(
            truth=self.dataset.targets.view(index).caption,
            prediction=next(iter(prediction.lines), ""),
        )

    def explain_scores(self) -> list[str]:
        """Sentences on what an evaluation's scores mean, where their names do not say enough."""
        return []

    # Using a trained model.

    def noise(self, samples: np.ndarray, seed: int | None = None) -> Tensor:
        """The inputs for those numbered samples, if the task's entry `predicts_from` noise.

        Without a `seed`, it takes the experiment's.
        """
        raise NotImplementedError

    def with_text(self, prediction: TaskPrediction, text: str) -> TaskPrediction:
        """A prediction that names its input by the user's own `text`, and not by its tokens."""
        return prediction

    def explain_predictions(self) -> str:
        """What the figures in a prediction mean, where a user would not know."""
        return ""

    def caption_titles(self) -> list[str]:
        """The column titles for the first `lines` of predictions that are shown as a table."""
        if self.schema.classes:
            return ["Top class", "Next"]
        return [column.capitalize() for column in self.columns]

    @abstractmethod
    def predict(
        self, models: Models, inputs: Any, sizes: list[tuple[int, ...]]
    ) -> list[TaskPrediction]:
        """One prediction for each input. `sizes` has each image's size before it was resized."""

    @abstractmethod
    def script_parts(self) -> ScriptParts:
        """The same loss and scores as plain PyTorch, for an exported script."""

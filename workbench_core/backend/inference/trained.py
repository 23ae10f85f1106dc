"""A run's trained model, with what it takes to feed it. The training data is not needed."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.input_group import ModelInputs
from workbench_core.backend.data.inputs.base import Inputs, SavedInputs
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.scaling import Scaling
from workbench_core.backend.inference.device import InferenceDevice
from workbench_core.backend.tasks.base import Models, Task, TaskPrediction
from workbench_core.backend.tricks.base import Trick
from workbench_core.backend.tricks.rebuilding import rebuild_run
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.places import Places
from workbench_core.store.run import Run, read_contents

NOT_FINITE = (
    "The model's outputs are not finite numbers. Either its training diverged, and it must be "
    "trained again with a lower train.lr, or the samples hold NaN or huge values."
)
_LARGEST_BATCH = 256


@dataclass(frozen=True)
class TrainedModel:
    """A run's models with their final weights, and the preprocessing that the run recorded."""

    models: dict[str, nn.Module]
    """They are in eval mode, and on the CPU except within `on`."""
    task: Task
    experiment: Experiment
    plan: Plan
    fingerprint: str
    """The fingerprint of the data that the run trained on."""
    failure: str | None = None
    """If the run has failed, a sentence that says so, and which weights these are."""
    tricks: tuple[Trick, ...] = ()
    """The run's tricks that change how its models predict."""
    device: InferenceDevice = field(default_factory=InferenceDevice)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Rebuilds the models of the run at `path`. Raises `InputError` if they no longer fit."""
        contents = read_contents(path)
        contents.facts = Places(contents.facts, path).facts()
        return cls.of(path, contents)

    @classmethod
    def of(cls, path: Path, contents: RunContents, names: Sequence[str] | None = None) -> Self:
        """Like `load`, from contents whose facts name the run's files where they are today.

        With `names`, only those models are built.
        """
        rebuilt = rebuild_run(path, contents, names)
        fingerprint = contents.facts["environment"]["data_fingerprint"]
        failure = _describe_failure(Run(path, contents))
        task, plan = rebuilt.task, Plan.of(contents.facts)
        return cls(
            rebuilt.models, task, task.experiment, plan, fingerprint, failure, rebuilt.tricks
        )

    @contextmanager
    def on(self, wanted: str) -> Iterator[Self]:
        """The same models on that device. Inputs and answers are on the CPU all the same."""
        with closing(InferenceDevice(wanted, self.models.values())) as device:
            yield replace(self, device=device)

    @property
    def device_warnings(self) -> list[str]:
        """Why the CPU has taken a GPU's place, if it has so far."""
        return [self.device.warning] if self.device.warning else []

    @property
    def model(self) -> nn.Module:
        """The model that is exported. For a GAN, it is the generator."""
        return next(iter(self.models.values()))

    def for_predicting(self, model: nn.Module) -> nn.Module:
        """One of `models` as the run's final scores called it, such as on mirror images too."""
        for trick in self.tricks:
            model = trick.for_predicting(model)
        return model

    @cached_property
    def predictors(self) -> dict[str, nn.Module]:
        """What is called in place of each of `models`."""
        return {name: self.for_predicting(model) for name, model in self.models.items()}

    @property
    def callers(self) -> Models:
        """`predictors` as functions that take and return tensors on the CPU."""
        return {name: partial(self.device.call, model) for name, model in self.predictors.items()}

    @property
    def predictor(self) -> nn.Module:
        """What is called in place of `model`."""
        return next(iter(self.predictors.values()))

    @property
    def model_shape(self) -> tuple[int, ...]:
        """The shape of one input of `model`. For a generator, it is that of the noise."""
        if self.plan.validation_size is not None:
            return self.plan.prediction_shape
        return self.task.input_shape(next(iter(self.experiment.models)))

    @property
    def input_form(self) -> InputForm | None:
        """The tensors that `model` takes, if they came from a user's Dataset as they were."""
        return self.task.input_form(next(iter(self.experiment.models)))

    @property
    def classes(self) -> list[str]:
        return self.plan.classes

    @property
    def batch_size(self) -> int:
        """How many samples are evaluated or predicted at a time."""
        return min(self.experiment.train.batch_size, _LARGEST_BATCH)

    @cached_property
    def inputs(self) -> Inputs:
        """The kind of input that the run was trained on."""
        saved = SavedInputs(self.plan.prediction_shape, self.plan.columns, self.plan.details)
        return reader_of(self.experiment.task).restore_inputs(saved)

    @cached_property
    def scaling(self) -> Scaling | None:
        """What the run normalised its inputs by."""
        if self.plan.scaling is None:
            return None
        return Scaling(np.array(self.plan.scaling.mean), np.array(self.plan.scaling.std))

    def preprocessing(self) -> dict[str, JsonValue]:
        """Describes the steps that turn a sample into the model's input, in their order."""
        steps: dict[str, JsonValue] = {"input_shape": list(self.model_shape)}
        if self.model_shape != self.plan.prediction_shape:
            return steps | {"noise": "standard normal"}
        steps |= self.inputs.describe()
        if self.plan.scaling is not None:
            steps |= self.plan.scaling.model_dump()
        return steps | self.plan.details

    def made_up_inputs(self, count: int, generator: torch.Generator) -> ModelInputs:
        """A batch that `model` can take: numbers from 0 to 1, or ids."""
        if self.input_form is not None:
            return self.input_form.made_up(count, generator)
        inputs = torch.rand(count, *self.model_shape, generator=generator)
        return inputs.round().long() if self.task.schema.has_ids else inputs

    def made_up_texts(self, count: int, length: int, generator: torch.Generator) -> Tensor:
        """Random ids for a model that takes any length. The last row is padded, if rows can be."""
        sizes = self.task.sizes()
        ids = torch.randint(sizes["vocabulary_size"], (count, length), generator=generator)
        if "padding_id" in sizes:
            ids[-1, max(length // 2, 1) :] = sizes["padding_id"]
        return ids

    def outputs(self, inputs: ModelInputs) -> list[Tensor]:
        """Every tensor that `predictor` returns for a batch."""
        with torch.no_grad():
            # The model may overwrite its input.
            return as_list(self.device.call(self.predictor, inputs.clone()))

    def answers(self, inputs: ModelInputs, sizes: list[tuple[int, ...]]) -> list[TaskPrediction]:
        """The task's prediction for each sample. `sizes` are the images' sizes before resizing."""
        with torch.no_grad(), self.model.register_forward_hook(_refuse_ruined_outputs):
            return self.task.predict(self.callers, inputs, sizes)

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        """A classifier's probability of each class, for stacked samples of the model's size."""
        return self.probabilities_of(self.inputs.to_tensor(samples, self.scaling))

    def probabilities_of(self, inputs: ModelInputs) -> np.ndarray:
        """The same for a batch as the model takes it."""
        logits = self.outputs(inputs)[0].float()
        _refuse_ruined_outputs(self.model, (), logits)
        return logits.softmax(dim=1).numpy()


def _refuse_ruined_outputs(model: nn.Module, inputs: object, output: object) -> None:
    """A forward hook. It lets minus infinity pass, with which models rule a class out."""
    for tensor in tree_leaves(output):
        if isinstance(tensor, Tensor) and (tensor.isnan() | tensor.isposinf()).any():
            raise InputError(NOT_FINITE)


def _describe_failure(run: Run) -> str | None:
    if run.status != "failed":
        return None
    step = max((checkpoint.step for checkpoint in list_checkpoints(run.path)), default=0)
    weights = f"those of step {step:,}" if step else "the ones that it started from"
    return f"This run has failed, and its weights are {weights}. {run.error}"


def as_list(output: object) -> list[Tensor]:
    """The tensors in a model's output, however they are nested."""
    return tree_leaves(output)

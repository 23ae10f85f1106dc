"""A run's trained model, with what it takes to feed it. The training data is not needed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from workbench_core.backend.engine.builders import make_models
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tasks.base import Answer, Task
from workbench_core.backend.tasks.schema import Schema
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.plugins import OwnTrickEntry
from workbench_core.store.run import Run, read_contents


@dataclass(frozen=True)
class TrainedModel:
    models: dict[str, nn.Module]
    """In eval mode, on the CPU."""
    task: Task
    experiment: Experiment
    plan: dict[str, Any]
    fingerprint: str
    """Of the data that it trained on."""

    @classmethod
    def load(cls, path: Path) -> Self:
        contents = read_contents(path)
        experiment, plan = experiment_of(contents.facts, pinned=True), contents.facts["plan"]
        task = TASKS.get(experiment.task).load()(experiment, Schema.from_plan(plan))
        models = {name: made.model for name, made in make_models(task, load=False).items()}
        model = next(iter(models.values()))
        for name, options in experiment.tricks.items():
            entry = experiment.catalog.get(name)
            if isinstance(entry, OwnTrickEntry) and "setup" in entry.hooks:  # It may add weights.
                user_code.load(entry.file, entry.class_name)(**options.to_table()).setup(model)
        try:
            for name, each in models.items():
                weights = Run(path, contents).weights(name)
                load_whole(each.eval(), {k: torch.as_tensor(v) for k, v in weights.items()})
        except RuntimeError as error:
            raise InputError(
                f"The weights of {path} no longer fit its model ({first_line(error)}). Put the "
                "model's file back as it was: the run keeps a copy under /files."
            ) from None
        return cls(
            models, task, experiment, plan, contents.facts["environment"]["data_fingerprint"]
        )

    @property
    def model(self) -> nn.Module:
        """The one that is handed on: of a GAN, the generator."""
        return next(iter(self.models.values()))

    @property
    def model_shape(self) -> tuple[int, ...]:
        return self.task.input_shape(next(iter(self.models)))

    @property
    def classes(self) -> list[str]:
        return self.plan["classes"]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.plan["input_shape"])

    def preprocessing(self) -> dict[str, Any]:
        """What turns a sample into the model's input, in the order that it is done."""
        if self.model_shape != self.shape:
            return {"input_shape": list(self.model_shape), "noise": "standard normal"}
        if len(self.shape) == 1:
            steps: dict[str, Any] = {"columns": self.plan.get("columns", [])}
        else:
            steps = {
                "colour": "grey" if self.shape[0] == 1 else "RGB",
                "resize": {
                    "height": self.shape[1],
                    "width": self.shape[2],
                    "by": "bilinear, antialiased",
                },
                "divide_by": 255,
            }
        steps |= (self.plan["scaling"] or {}) | self.task.schema.details
        return {"input_shape": list(self.shape), **steps}

    def inputs(self, samples: np.ndarray) -> Tensor:
        """From rows of features, or from uint8 images of the model's size."""
        inputs = torch.from_numpy(samples).float()
        if inputs.ndim == 4:
            inputs = inputs.permute(0, 3, 1, 2).contiguous() / 255
        if scaling := self.plan["scaling"]:
            mean, std = (
                torch.tensor(scaling[k]).view(-1, *[1] * (inputs.ndim - 2)) for k in ("mean", "std")
            )
            inputs = (inputs - mean) / std
        return inputs

    def outputs(self, inputs: Tensor) -> list[Tensor]:
        with torch.no_grad():
            return as_list(self.model(inputs.clone()))

    def answers(self, inputs: Tensor, sizes: list[tuple[int, ...]]) -> list[Answer]:
        with torch.no_grad():
            return self.task.predict(self.models, inputs, sizes)

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        return self.outputs(self.inputs(samples))[0].softmax(dim=1).numpy()


def as_list(output: Any) -> list[Tensor]:
    return tree_leaves(output)

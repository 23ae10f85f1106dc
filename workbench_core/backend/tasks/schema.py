"""The facts about a dataset that its task and its models depend on."""

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.data.inputs.ids import ID_COUNT
from workbench_core.backend.data.inputs.tensors import DISPLAY_RANGE
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.protocol.plan import Plan


@dataclass(frozen=True)
class Schema:
    """Describes a dataset. A run's plan records it, so predicting needs no training data."""

    shape: tuple[int, ...]
    """The shape of one input."""
    classes: list[str]
    scaling: dict[str, list[float]] | None
    """The `mean` and `std` that inputs are normalised by, if they are normalised."""
    details: dict[str, Any]
    """JSON values that depend on the kind of target, such as a vocabulary."""

    @classmethod
    def of(cls, preprocessing: Preprocessing) -> Self:
        dataset = preprocessing.dataset
        scaling = None
        if preprocessing.scaling is not None:
            mean, std = preprocessing.scaling
            scaling = {"mean": mean.tolist(), "std": std.tolist()}
        return cls(dataset.shape, dataset.classes, scaling, dataset.details)

    @classmethod
    def from_plan(cls, plan: Plan) -> Self:
        scaling = plan.scaling.model_dump() if plan.scaling else None
        return cls(plan.input_shape, plan.classes, scaling, plan.details)

    @property
    def has_ids(self) -> bool:
        """Whether the model's inputs are int64 ids, and not floats."""
        return ID_COUNT in self.details

    @property
    def input_form(self) -> InputForm | None:
        """The tensors that a user's Dataset gives, if they reach the model as they are."""
        return InputForm.among(self.details)

    def unscaled(self, images: Tensor) -> Tensor:
        """Turns the model's inputs into pixels between 0 and 1, to be shown."""
        if DISPLAY_RANGE not in self.details:
            return self.denormalised(images)
        low, high = self.details[DISPLAY_RANGE]
        return (images.float() - low) / (high - low)

    def denormalised(self, images: Tensor) -> Tensor:
        """Undoes the run's own normalisation. A user's own tensors stay as they are."""
        images = images.float()
        if self.scaling is None:
            return images
        mean = images.new_tensor(self.scaling["mean"]).view(-1, 1, 1)
        std = images.new_tensor(self.scaling["std"]).view(-1, 1, 1)
        return images * std + mean

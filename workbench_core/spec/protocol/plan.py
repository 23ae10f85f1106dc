"""A run's plan: what the engine decided before the first step. A run file stores it as JSON."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from workbench_core.errors import InputError


class _Stored(BaseModel):
    """Keeps keys that it does not know, so that resuming a newer release's run loses none."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class InputScaling(_Stored):
    """What the inputs are normalised by: one value for each channel or column."""

    mean: list[float]
    std: list[float]


class LoaderChoice(_Stored):
    """The loader that the run uses, and why it was chosen."""

    name: str
    reason: str
    notes: list[str]
    on_device: bool = False
    """Whether the data lives on the GPU. It changes no result, so each session decides afresh."""
    placement: str = ""
    """The sentence that says so, and why. It is empty for a run that is not on an NVIDIA GPU."""


class ModelNotes(_Stored):
    """What was done to one model while it was built."""

    notes: list[str]
    """What was changed to suit the data."""
    pretrained: dict[str, list[str]] | None
    """The keys of the pretrained weights, by what became of them, such as `matched`."""
    remedies: dict[str, dict[str, bool | int | float | str]] = {}
    """For a mistake that the run warned of: each remedy's dotted keys and values, by its title."""
    one_logit: bool = False
    """Whether the model itself tells two classes apart with one logit."""


class Plan(_Stored):
    """All that resuming, predicting and showing a run need to know besides its experiment."""

    choices: dict[str, JsonValue]
    """The value that each `auto` and each model template came to, by dotted experiment key."""
    input_shape: tuple[int, ...]
    validation_size: tuple[int, int] | None = None
    """The height and width of the images that are scored and predicted, if not as in training."""
    classes: list[str]
    scaling: InputScaling | None
    details: dict[str, JsonValue] = {}
    """What the task must remember of its targets, such as a vocabulary."""
    samples: dict[str, int]
    """The size of each split."""
    loader: LoaderChoice
    columns: list[str] = []
    """The names of a table's input columns."""
    models: dict[str, ModelNotes] = {}
    steps_per_epoch: int
    total_steps: int
    legend: str = ""
    """The caption of the task's preview images."""
    main_metric: str
    """The score that runs are compared by, such as `val/accuracy`."""

    @classmethod
    def of(cls, facts: Mapping[str, object]) -> Self:
        """The plan among a run's facts. Raises `InputError` if it is missing or damaged."""
        try:
            return cls.model_validate(facts.get("plan"))
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, ("plan", *problem["loc"])))
            raise InputError(
                f"This run file is damaged at {place}: {problem['msg']}. Use another copy of it."
            ) from None

    @property
    def prediction_shape(self) -> tuple[int, ...]:
        """The shape of one input that the trained model is given."""
        if self.validation_size is None:
            return self.input_shape
        return self.input_shape[0], *self.validation_size

    def with_total_steps(self, total_steps: int) -> Self:
        """A copy for a run whose length has changed."""
        return self.model_copy(update={"total_steps": total_steps})

    def with_placement(self, on_device: bool, placement: str) -> Self:
        """A copy for a run that has decided again where its data lives."""
        loader = self.loader.model_copy(update={"on_device": on_device, "placement": placement})
        return self.model_copy(update={"loader": loader})

    def to_json(self) -> dict[str, JsonValue]:
        """The value of the run's `plan` fact."""
        stored = self.model_dump()
        stored["input_shape"] = list(self.input_shape)
        if size := stored.pop("validation_size"):
            stored["validation_size"] = list(size)
        if not self.details:
            del stored["details"]
        return stored

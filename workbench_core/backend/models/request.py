"""What goes into the building of a model, and what comes out of it."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from torch import nn

from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.models.blank_pass import Sample
from workbench_core.backend.models.layer_context import Shape
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import Family
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.remedies import Advice
from workbench_core.spec.experiment.weights_report import WeightsReport


@dataclass(frozen=True)
class TaskNeeds:
    """What a model gets from its task, and what the task's loss needs of it."""

    input_form: InputForm | None = None
    """The tensors that a user's Dataset gives. It is None for one tensor that we prepare."""
    fits: Callable[[Shape], bool] | None = None
    """Whether an output of that shape suits the loss. By default it is one score a class."""
    trains_several_outputs: bool = True
    loss_activation: str = "softmax"
    """What the loss applies to the model's outputs. It is empty unless they are logits."""
    class_names: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """What else the data says of itself, such as its tokenizer. See `Schema.details`."""


@dataclass(frozen=True)
class ModelRequest:
    """The model that an experiment asks for, and what the data and the task demand of it."""

    spec: ModelSpec
    shape: Shape
    """The shape of one input sample."""
    classes: int
    """How many outputs the task needs."""
    seed: int
    where: str
    """The model's key in the experiment, such as `model` or `model.generator`."""
    family: Family
    sizes: Mapping[str, int]
    """Further sizes that the data decides, by the names of the parameters that take them."""
    task: TaskNeeds = field(default_factory=TaskNeeds)

    @property
    def sample(self) -> Sample:
        return self.task.input_form or self.shape

    @property
    def keeps_one_logit(self) -> bool:
        """Whether an output of one logit is trained as it is, to tell two classes apart."""
        is_binary = self.task.loss_activation == "softmax" and self.classes == 2
        return is_binary and self.spec.options.one_logit == "keep"

    def fits(self, shape: Shape) -> bool:
        """Whether an output of that shape suits the loss."""
        return self.task.fits(shape) if self.task.fits else shape == (self.classes,)

    def fitting_reshape(self, shape: Shape) -> Shape | None:
        """The shape that suits the loss, for an output that is only flattened or squeezed."""
        count = math.prod(shape)
        if self.fits(shape):
            return None
        if self.family == "scores" and count == max(shape, default=1):
            reshaped: Shape = (count,)
        elif self.family == "maps" and shape == (math.prod(self.shape),):
            reshaped = self.shape
        elif self.family == "maps" and shape == self.shape[1:]:
            reshaped = (1, *shape)
        else:
            return None
        is_one_logit = self.keeps_one_logit and reshaped[0] == 1
        return reshaped if reshaped != shape and (is_one_logit or self.fits(reshaped)) else None

    @property
    def source(self) -> str:
        """The value of `model.source`. It is empty for a drawn graph."""
        return self.spec.source or ""

    @property
    def name(self) -> str:
        """The source without its provider's prefix: `resnet18` for `timm:resnet18`."""
        return self.source.partition(":")[2]

    def key(self, option: str) -> str:
        """The experiment key of one of the model's options, for an `InputError`."""
        return f"{self.where}.{option}"


@dataclass
class BuiltModel:
    """A model on the CPU, with a record of how it was made."""

    model: nn.Module
    lines: list[Snippet] = field(default_factory=list)
    """Statements that make the same `model` in a script.

    For a graph they only change `model`, since the exporter writes its class from the nodes.
    """
    plain_lines: dict[str, Snippet] = field(default_factory=dict)
    """What the short script has in place of some of the `lines`, by their text."""
    notes: list[str] = field(default_factory=list)
    """Sentences that tell the user what was changed to suit the data."""
    outputs: int = 1
    """How many tensors the model returns."""
    one_logit: bool = False
    """Whether the model itself tells two classes apart with one logit."""
    pretrained: WeightsReport | None = None
    """What happened to the pretrained weights, if any were loaded."""
    output_shapes: list[Shape] = field(default_factory=list)
    """For an imported model that predicts in one pass: one sample's shape in each output."""
    warnings: list[str] = field(default_factory=list)
    """What was assumed about the model. The run records these, and the editor shows them."""
    advice: Advice | None = None
    """A mistake in the model that does not stop it from training."""
    choices: dict[str, str] = field(default_factory=dict)
    """What the model's `auto` options came to. A resumed run reuses these."""

    def hook_inputs(self, hook: partial[Any]) -> None:
        """Adds one of `adapters` before `forward`, both here and in a script."""
        self.model.register_forward_pre_hook(hook, prepend=True, with_kwargs=True)
        self._write_hook(
            "model.register_forward_pre_hook({}, prepend=True, with_kwargs=True)", hook
        )

    def hook_output(self, hook: partial[Any]) -> None:
        """Adds one of `adapters` after `forward`, both here and in a script."""
        self.model.register_forward_hook(hook)
        self._write_hook("model.register_forward_hook({})", hook)

    def _write_hook(self, pattern: str, hook: partial[Any]) -> None:
        code = hook.func.__name__
        imports: tuple[str, ...] = ()
        if hook.args:
            code = f"partial({code}, {', '.join(map(repr, hook.args))})"
            imports = ("from functools import partial",)
        self.lines.append(Snippet(pattern.format(code), imports, helpers=(hook.func,)))


@contextmanager
def blaming(key: str) -> Iterator[None]:
    """Turns any error from a model's own code into an `InputError` at that experiment key."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), key) from None
    except Exception as error:
        raise InputError(
            f"The model cannot be made: {first_line(error).rstrip('.')}. Check its "
            "arguments and data.image_size.",
            key,
        ) from None

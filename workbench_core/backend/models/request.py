"""What goes into the building of a model, and what comes out of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from torch import nn

from workbench_core.backend.models.layer_context import Shape
from workbench_core.errors import InputError, first_line
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import Family
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.weights_report import WeightsReport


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
    notes: list[str] = field(default_factory=list)
    """Sentences that tell the user what was changed to suit the data."""
    outputs: int = 1
    """How many tensors the model returns."""
    pretrained: WeightsReport | None = None
    """What happened to the pretrained weights, if any were loaded."""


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

"""How each task takes its targets from a Dataset's items: what it looks for, and what it lists."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np

from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.seeding import (
    item_seeds,
    restoring_generators,
    seed_generators,
    seeded,
)
from workbench_core.backend.data.sources.datasets.fields import Field
from workbench_core.backend.data.sources.datasets.items import Items
from workbench_core.backend.data.sources.datasets.probing import Probe, find_target
from workbench_core.backend.data.targets.base import Targets
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

T = TypeVar("T")
_MOST_CLASSES = 1_000_000
_PROGRESS_EVERY = 100


@dataclass
class TargetSource:
    """Where the targets lie, and what else is known when they are listed."""

    probe: Probe
    target: Field | None
    first_input: Field
    options: DataOptions
    progress: Progress
    class_names: Sequence[object] | None
    untouched: bool
    """Whether batches take their targets from the items, and not from the listing."""
    warnings: list[str] = field(default_factory=list)

    @property
    def items(self) -> Items:
        return self.probe.items

    def scan(self, summarise: Callable[[Any, Any], T]) -> Iterator[T | None]:
        """What `summarise` makes of each sample's first input and target, or None if unreadable."""
        assert self.target is not None
        items = self.items
        with restoring_generators():
            for index, seed in enumerate(item_seeds(np.arange(len(items)), 0, None)):
                if index % _PROGRESS_EVERY == 0:
                    self.progress("Reading targets", index, len(items))
                seed_generators(seed)
                try:
                    alone = items.alone(index)
                    values = [items.value(index, alone, f) for f in (self.first_input, self.target)]
                except BadSample:  # The loader will leave the sample out, and say why.
                    yield None
                    continue
                try:
                    yield summarise(*values)
                except BadSample as error:
                    raise InputError(
                        f"The target of {items.name(index)}, {self.target.describe()}, {error}."
                    ) from None

    def classes(self, highest: int) -> list[str]:
        """The names of the classes from 0 on, of which `highest` is the last that occurs."""
        names, count = self.class_names, self.options.class_count
        if highest >= _MOST_CLASSES:
            raise InputError(
                f"The class numbers of {self.items.source_name} go up to {highest:,}, and each is "
                "an output of the model. Number the classes from 0."
            )
        if count == "auto":
            count = max(highest + 1, len(names or ()))
        elif count <= highest:
            raise InputError(
                f"data.class_count is {count}, but there is a class number {highest}. Raise it.",
                "data.class_count",
            )
        if names is not None and len(set(map(str, names))) == count:
            return [str(name) for name in names]
        return [str(number) for number in range(count)]


def read_target(items: Items, target: Field, index: int) -> Any:
    """One sample's target, as validation sees it. Raises `BadSample`."""
    with seeded(item_seeds(np.array([index]), 0, None)[0]):
        return items.value(index, items.alone(index), target)


class TargetKind(ABC):
    """The targets of one kind of problem, as Datasets give them."""

    noun: ClassVar[str]
    usual_keys: ClassVar[tuple[str, ...]] = ()
    """What dicts call them, besides the names that any target may have."""
    options_used: ClassVar[tuple[str, ...]] = ()
    needs_one_image: ClassVar[bool] = False
    is_spatial: ClassVar[bool] = False
    """Whether they lie on the image, whose tensor is then never converted unasked."""
    lists_inputs: ClassVar[bool] = False
    """Whether the task's models take a list of images that differ in size."""
    batch_function: Callable[..., Any] | None = None
    """Turns a batch's targets into what the loss takes. Without one, the listed ones are used.

    Exported scripts hold a copy of it.
    """
    batch_arguments: tuple[object, ...] = ()
    """What `batch_function` takes before the targets."""

    def find(self, probe: Probe, options: DataOptions) -> Field | None:
        return find_target(probe, options, self.noun, self.usual_keys, self.suits)

    @abstractmethod
    def suits(self, value: Any) -> bool:
        """Whether a value could be such a target."""

    @abstractmethod
    def listed(self, source: TargetSource) -> Targets:
        """Reads the targets of all the samples, and sets `batch_function`."""

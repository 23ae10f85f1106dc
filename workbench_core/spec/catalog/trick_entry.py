"""What the catalog knows about one trick."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal, get_args

from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.cards import Card, read_card
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.catalog.trick_traits import LayerMark, Trait

Group = Literal["Your own", "Speed", "Memory", "Optimisation", "Debugging", "Reproducibility"]
OWN_GROUP: Group = "Your own"

Topic = Literal[
    "Your own",
    "Speed",
    "Memory",
    "Learning rate",
    "Optimisation",
    "Initialisation and layers",
    "Regularisation",
    "Loss and sampling",
    "Averaging and validation",
    "Debugging",
    "Reproducibility",
]
TOPICS: tuple[Topic, ...] = get_args(Topic)
"""The headings under which tricks are listed. They divide the largest group, Optimisation."""


@dataclass(frozen=True, kw_only=True)
class TrickEntry(Entry):
    """A trick as the catalog knows it: everything that can be said without importing torch."""

    group: Group
    """Its broad purpose, which decides its place in a cumulative ablation."""
    topic: Topic | None = None
    """The heading that lists it, if that is narrower than its group."""
    suggested_for: Situation | None = None
    """The situation in which it is among the first tricks to try."""
    branch: bool = True
    """Whether it may be switched or changed part-way through a run."""
    needs: tuple[Capability, ...] = ()
    """What the task must provide. On any other task, the run goes on without the trick."""
    traits: tuple[Trait, ...] = ()
    """What shared code needs to know about it. `trick_queries` looks these up."""
    conflicts: tuple[tuple[str, str], ...] = ()
    """The tricks that cannot be on together with this one, each with the reason."""
    tuning_order: int = 0
    """Its place among the tricks that the tuner tries for speed. 0 means that it is not tried."""
    memory_remedy: str = ""
    """The words that offer it to a run that is out of memory. Empty if it is no remedy."""
    mark: LayerMark | None = None
    """How the model editor marks the layers that it applies to."""
    preview: str | None = None
    """The import string of a function that turns its options into a curve for the form to draw."""
    extra: tuple[str, str] | None = None
    """An optional package that it needs, and the extra of Trickbench that installs that."""

    @property
    def key(self) -> str:
        """Its dotted key in an experiment."""
        return f"tricks.{self.name}"

    @property
    def heading(self) -> Topic:
        return self.topic or self.group

    def missing_extra(self) -> str | None:
        """How to install the optional package that it needs, or None if nothing is missing."""
        if self.extra is None or find_spec(self.extra[0]):
            return None
        package, extra = self.extra
        return (
            f"{self.title} needs {package}, which is not installed. Install Trickbench with its "
            f"'{extra}' extra."
        )

    def is_among(self, tricks: Container[str]) -> bool:
        """Whether those tricks include it, and not just a user's trick of the same name."""
        options = tricks.get(self.name) if isinstance(tricks, Mapping) else None
        if isinstance(options, Options):
            return type(options) is self.options
        return self.name in tricks

    @cached_property
    def card(self) -> Card:
        return read_card(self.name)


def conflicts_of(name: str, tricks: Registry[TrickEntry]) -> dict[str, str]:
    """The tricks that cannot be on together with `name`, each with the reason.

    Either trick of a pair may have declared the conflict.
    """
    reasons = {}
    for entry in tricks:
        for other, reason in entry.conflicts:
            if other == name:
                reasons[entry.name] = reason
    return reasons | dict(tricks.get(name).conflicts)


def built_in(
    name: str, title: str, group: Group, options: type[Options] = Options, **fields: Any
) -> TrickEntry:
    """A built-in trick's entry. The name `no_decay` stands for `NoDecay` in no_decay.py."""
    class_name = name.title().replace("_", "")
    implementation = f"workbench_core.backend.tricks.{name}:{class_name}"
    return TrickEntry(name, title, implementation, options, group=group, **fields)

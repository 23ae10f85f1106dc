"""Advice from PyTorch's tuning guide on a drawn graph that trains as it is, but could be leaner."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.nodes import NodeTable


@dataclass(frozen=True)
class Hint:
    """One piece of advice, with the edit that follows it."""

    kind: Literal["bias_before_batch_norm", "size_not_multiple_of_8"]
    message: str
    title: str
    """The text of the button that applies the fix."""
    changes: dict[str, NodeTable]
    """The new arguments of each node that the hint is about, by the node's key."""

    def is_within(self, key: str) -> bool:
        """Whether it is about that node, or about one inside that block."""
        return any(f"{changed}.".startswith(f"{key}.") for changed in self.changes)


def follow_hints(editor: GraphEditor, hints: Iterable[Hint]) -> None:
    for hint in hints:
        for key, arguments in hint.changes.items():
            editor.set(key, arguments)

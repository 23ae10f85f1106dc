"""What can be wrong with a drawn graph, and the one-click fixes that the editor offers."""

from dataclasses import dataclass

from pydantic import ConfigDict, with_config

from workbench_core.errors import InputError
from workbench_core.spec.experiment.graph_editor import GraphEditor, join_key, split_key
from workbench_core.spec.experiment.nodes import NodeTable


@with_config(ConfigDict(extra="forbid"))  # In JSON, the kinds of fix differ only by their keys.
@dataclass(frozen=True)
class _TitledFix:
    title: str
    """The text of the button that applies the fix."""


@dataclass(frozen=True)
class InsertLayers(_TitledFix):
    """Puts new layers before the faulty node, on its input number `place`."""

    insert: list[NodeTable]
    place: int = 0

    def apply(self, editor: GraphEditor, key: str) -> None:
        for layer in self.insert:
            editor.insert(key, self.place, layer)


@dataclass(frozen=True)
class AppendLayers(_TitledFix):
    """Puts new layers after the faulty node."""

    append: list[NodeTable]

    def apply(self, editor: GraphEditor, key: str) -> None:
        for layer in self.append:
            key = editor.append(key, layer)


@dataclass(frozen=True)
class SetArguments(_TitledFix):
    """Changes some of the faulty node's arguments."""

    set: NodeTable

    def apply(self, editor: GraphEditor, key: str) -> None:
        editor.set(key, self.set)


@dataclass(frozen=True)
class ConnectInput(_TitledFix):
    """Makes the faulty node read the sibling whose id is `connect`."""

    connect: str

    def apply(self, editor: GraphEditor, key: str) -> None:
        scope, _ = split_key(key)
        editor.connect(join_key(scope, self.connect), key)


@dataclass(frozen=True)
class RenameNode(_TitledFix):
    """Gives the faulty node another id."""

    rename: str

    def apply(self, editor: GraphEditor, key: str) -> None:
        editor.rename(key, self.rename)


@dataclass(frozen=True)
class RemoveNode(_TitledFix):
    """Removes the faulty node."""

    title: str = "Remove it"

    def apply(self, editor: GraphEditor, key: str) -> None:
        editor.remove([key])


Fix = InsertLayers | AppendLayers | SetArguments | ConnectInput | RenameNode | RemoveNode


@dataclass(frozen=True)
class Fault:
    """A reason why a graph cannot train, with a fix where there is an obvious one."""

    key: str
    """The key of the node at fault. It is empty for a fault of the model as a whole."""
    message: str
    fix: Fix | None = None

    def error(self, where: str) -> InputError:
        """`where` is the model's key in the experiment."""
        return InputError(self.message, f"{where}.nodes.{self.key}".rstrip("."))

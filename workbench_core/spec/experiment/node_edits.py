"""Sets one argument of a graph's nodes by a key such as `model.nodes.blocks.mlp.gated`."""

from fnmatch import fnmatchcase
from typing import Any

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.layers import LAYERS
from workbench_core.spec.experiment.graph_editor import GraphEditor
from workbench_core.spec.experiment.model import ModelSpec
from workbench_core.spec.experiment.nodes import walk


def set_in_nodes(model: dict[str, Any], where: str, path: str, value: Any) -> None:
    """Change the table of the model at the key `where`. A template becomes a drawn graph.

    `path` is a node's key and then an argument, or `op` for another layer. A `*` in the node's key
    stands for any text, so that one path may name several nodes.
    """
    key = f"{where}.nodes.{path}"
    spec = ModelSpec.parse(model, where)
    if spec.imported:
        raise InputError(
            f"{spec.source} is imported, and has no nodes to set. Use {where}.arguments or "
            f"{where}.replace.",
            key,
        )
    pattern, _, argument = path.rpartition(".")
    if not pattern:
        raise InputError(f"'{key}' names no argument. Write {where}.nodes.NODE.ARGUMENT.", key)
    known = [name for name, _ in walk(spec.nodes)]
    chosen = [name for name in known if fnmatchcase(name, pattern)]
    if not chosen:
        raise InputError(f"The model has no node '{pattern}'. {suggest(pattern, known)}", key)
    editor = GraphEditor(spec.nodes)
    for name in reversed(chosen):  # A block that becomes another layer loses the nodes inside it.
        if argument != "op":
            editor.set(name, {argument: value})
        elif value != editor.node(name).op:
            editor.change_op(name, LAYERS.get(value, key).name)
    model.pop("source", None)
    model["nodes"] = editor.to_tables()

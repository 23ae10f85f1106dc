"""The changes that several rules offer. A watched run has no experiment, so it gets only words."""

from collections.abc import Callable

from pydantic import JsonValue

from workbench_core.diagnosis.finding import Fix
from workbench_core.diagnosis.history import History
from workbench_core.spec.catalog import trick_queries
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.trick_options import Init, LrFinder
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.experiment import model_key
from workbench_core.spec.experiment.nodes import Node, NodeTable

NodeEdit = Callable[[Node], NodeTable | None]
"""Gives a node's new `op` and arguments, or None to leave it as it is."""


def key_of(options: type[Options]) -> str:
    """The dotted key of the trick that takes those options."""
    return next(entry.key for entry in TRICKS if entry.options is options)


def lower_rate(history: History, rate: float | None = None) -> Fix:
    """A tenth of `rate`, which is by default the run's own, and at most the optimizer's usual."""
    rate = rate or history.rate
    if not rate or history.experiment is None:
        return Fix("Lower the learning rate, to a tenth or less.", {})
    return _set_rate(history, "Lower", min(rate / 10, history.usual_rate))


def higher_rate(history: History) -> Fix:
    if history.experiment is None:
        return Fix("Try ten times the learning rate.", {})
    return _set_rate(history, "Raise", history.usual_rate)


def _set_rate(history: History, verb: str, rate: float) -> Fix:
    rounded = float(f"{rate:.2g}")
    values: dict[str, JsonValue] = {"train.lr": rounded}
    words = f"{verb} the learning rate to {rounded:g}"
    if history.experiment and trick_queries.replaces_learning_rate(history.experiment.tricks):
        values[key_of(LrFinder)] = False
        words += ", in place of the finder's"
    return Fix(f"{words}.", values)


def kaiming_weights(history: History) -> Fix | None:
    """None if the run's weights are drawn that way already, or are not drawn at all."""
    init = history.options(Init)
    if history.is_pretrained or (init is not None and init.scheme.startswith("kaiming")):
        return None
    words = "Draw the initial weights by Kaiming's rule, which keeps the size of the signal."
    return Fix(words, {f"{key_of(Init)}.scheme": "kaiming_normal"})


def edited_nodes(history: History, edit: NodeEdit) -> dict[str, JsonValue]:
    """The keys that make the edit in every graph of the experiment. Empty if it changes nothing."""
    values: dict[str, JsonValue] = {}
    models = history.experiment.models if history.experiment else {}
    for name, model in models.items():
        nodes = _edited(model.nodes, edit)
        if nodes != [node.to_table() for node in model.nodes]:
            values[f"{model_key(name)}.nodes"] = nodes
    return values


def _edited(nodes: tuple[Node, ...], edit: NodeEdit) -> list[JsonValue]:
    tables: list[JsonValue] = []
    for node in nodes:
        table = node.to_table()
        if node.nodes:
            table["nodes"] = _edited(node.nodes, edit)
        elif layer := edit(node):
            table = {key: table[key] for key in ("id", "inputs", "nudge") if key in table} | layer
        tables.append(table)
    return tables

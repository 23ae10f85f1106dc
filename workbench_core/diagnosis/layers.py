"""Rules that read the histograms of each layer: dead units and vanishing gradients."""

import math

import numpy as np

from workbench_core.diagnosis import fixes
from workbench_core.diagnosis.finding import Finding, Fix, LayerEvidence, number, severity
from workbench_core.diagnosis.history import SLOW, STALLED, History
from workbench_core.spec.catalog.trick_options import Histograms, Init
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.nodes import Node, NodeTable, ends_of, walk
from workbench_core.store.contents import Table

_MANY_DEAD = 0.6
_MOST_DEAD = 0.8
_NEWLY_DEAD = 0.3
"""A sparse layer has units that are 0 in any one probe, so only a rise by this much counts."""
_SPARE_LAYERS = 0.25
"""As a share of the layers whose output is never negative."""
_FEWEST_PROBED_SAMPLES = 16
_VANISHING_RATIO = 1e-3


def largest_values(history: History, what: str, row: int) -> dict[str, float]:
    """The largest magnitude among each layer's `activations` or `gradients`, in one probe."""
    probes = history.probes(what)
    steps = [table["step"][row] for table in probes.values()]
    if not steps:
        return {}
    step = min(steps) if row == 0 else max(steps)  # A frozen layer misses some probes.
    return {
        layer: max(abs(float(table["low"][row])), abs(float(table["high"][row])))
        for layer, table in probes.items()
        if table["step"][row] == step
    }


def dead_layers(history: History) -> dict[str, float]:
    """The share of dead units in each layer that has many, from the input to the output."""
    is_stuck = history.has_lost_less_than(STALLED)
    probing, experiment = history.options(Histograms), history.experiment
    has_few_samples = False
    if probing is not None and experiment is not None:
        has_few_samples = min(probing.samples, experiment.train.batch_size) < _FEWEST_PROBED_SAMPLES
    dead = {}
    previous = None
    for layer, table in history.probes("activations").items():
        shares = table["dead"]
        share = float(shares[-2:].min() if len(shares) > 2 else shares[-1])
        has_died = share >= _MANY_DEAD and share - shares[0] >= _NEWLY_DEAD and not has_few_samples
        if (has_died or (is_stuck and share > 0.99)) and not _only_reshapes(table, previous):
            dead[layer] = share
        previous = table
    # A large model that learns well can spare a few layers, such as those of its gates.
    rectifiers = sum(table["low"][-1] == 0 for table in history.probes("activations").values())
    if len(dead) < _SPARE_LAYERS * rectifiers and not history.has_lost_less_than(SLOW):
        return {}
    return dead


def _only_reshapes(table: Table, previous: Table | None) -> bool:
    """Whether a layer passes on the values of the one before, as flatten does."""
    if previous is None or len(table) != len(previous):
        return False
    same_size = table["total"][-1] == previous["total"][-1]
    return same_size and all(np.array_equal(table[end], previous[end]) for end in ("low", "high"))


def dead_units(history: History) -> Finding | None:
    dead = dead_layers(history)
    if not dead:
        return None
    layer = max(dead, key=dead.__getitem__)
    table = history.probes("activations")[layer]
    steps, shares = table["step"], table["dead"]
    message = f"In {layer}, {dead[layer]:.0%} of the units put out 0 for every probed sample."
    if others := [name for name in dead if name != layer]:
        message += f" Other layers with mostly dead units: {list_names(others, 3)}."
    explanation = ""
    if shares[0] >= _MANY_DEAD:
        explanation = "They were dead from the first step, so the initial weights are the cause."
        fix = fixes.kaiming_weights(history) if history.options(Init) else None
        fix = fix or _leaky_relu(history) or fixes.kaiming_weights(history)
        fix = fix or Fix("Check that layer's initial weights and biases.", {})
        good_step = 0
    else:
        message += " A dead ReLU gets no gradient, so it cannot recover."
        is_rate_high = history.rate is None or history.rate > history.usual_rate
        fix = (None if is_rate_high else _leaky_relu(history)) or fixes.lower_rate(history)
        if is_rate_high and history.rate:
            explanation = f"Long steps at a learning rate of {history.rate:g} are the likely cause."
        # A probe comes before its step's update.
        good_step = max(int(steps[np.argmax(shares > shares[0] + _NEWLY_DEAD / 2) - 1]) - 1, 0)
    level = severity(dead[layer] >= _MOST_DEAD)
    evidence = (LayerEvidence(layer, int(steps[-1])),)
    return Finding("dead_units", level, message, *fix, evidence, good_step, explanation)


def _leaky_relu(history: History) -> Fix | None:
    values = fixes.edited_nodes(
        history, lambda node: {"op": "leaky_relu"} if node.op == "relu" else None
    )
    words = "Replace each ReLU by a LeakyReLU, which always passes some gradient."
    return Fix(words, values) if values else None


def vanishing_gradients(history: History) -> Finding | None:
    """Small gradients matter only in a run that learns slowly, since Adam scales them up."""
    gradients = largest_values(history, "gradients", row=-1)
    if not gradients or not history.has_lost_less_than(SLOW):
        return None
    tables, layers = history.probes("gradients"), list(gradients)
    early = max(layers[: max(len(layers) // 8, 1)], key=gradients.__getitem__)
    late = max(layers, key=gradients.__getitem__)
    if not gradients[early]:  # Dead units block it altogether.
        return None
    ratio = gradients[early] / gradients[late]
    # A large feature map shares its gradient out among many values, so compare the norms too.
    norm_ratio = ratio * math.sqrt(tables[early]["total"][-1] / tables[late]["total"][-1])
    if max(ratio, norm_ratio) > _VANISHING_RATIO:
        return None
    message = (
        f"The gradient at {early} is {number(1 / ratio)} times smaller than at {late}, so the "
        "first layers hardly learn. Each layer in between shrinks it."
    )
    evidence = (LayerEvidence(early, int(tables[early]["step"][-1])),)
    return Finding("vanishing_gradients", "problem", message, *_keep_gradient(history), evidence)


def _keep_gradient(history: History) -> Fix:
    models = history.experiment.models.values() if history.experiment else ()
    # A sigmoid at the end of a model or of a block is a probability or a gate, and must stay.
    ends = {name for model in models for name in ends_of(model.nodes)}
    for model in models:
        for _, node in walk(model.nodes):
            ends.update(ends_of(node.nodes))
            if len(node.inputs) > 1 or node.op == "output":
                ends.update(node.inputs)

    def to_relu(node: Node) -> NodeTable | None:
        return {"op": "relu"} if node.op == "sigmoid" and node.id not in ends else None

    kaiming = fixes.kaiming_weights(history)
    if values := fixes.edited_nodes(history, to_relu):
        words = "Replace the hidden sigmoids, whose slope is at most 0.25, by ReLUs."
        if kaiming is None:
            return Fix(words, values)
        return Fix(f"{words} {kaiming.words}", values | kaiming.values)
    return kaiming or Fix("Add normalisation layers or skip connections, or use fewer layers.", {})

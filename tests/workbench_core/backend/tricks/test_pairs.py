"""Sets of tricks in which every pair that may be on together meets at least once."""

import random
from itertools import combinations

import numpy as np
import pytest

from tests.support.runs import NEED_A_GPU, assert_same_run
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.catalog.trick_entry import conflicts_of
from workbench_core.spec.catalog.tricks import TRICKS

EXPENSIVE = ["ddp", "compile"]
"""One starts processes and the other runs a C++ compiler, so they join as few sets as possible."""
CHEAP = [name for name in TRICKS.names() if name not in EXPENSIVE]
NODES = [
    {"id": "conv", "op": "conv2d", "out_channels": 8, "stride": 2},
    {"id": "norm", "op": "batch_norm"},
    {"id": "relu", "op": "relu", "inplace": False},
    {"id": "branch", "op": "conv2d", "out_channels": "same", "kernel_size": 1},
    {"id": "skip", "op": "add", "inputs": ["relu", "branch"]},
    {"id": "conv2", "op": "conv2d", "out_channels": 4, "stride": 2},
    {"id": "conv3", "op": "conv2d", "out_channels": "same"},
    {"id": "pool", "op": "adaptive_avg_pool", "size": 7},
    {"id": "flat", "op": "flatten"},
    {"id": "drop", "op": "dropout"},
    {"id": "head", "op": "linear"},
]
"""A small model on which every trick has an effect."""
OPTIONS = {
    "amp": {"dtype": "fp16"},
    "accumulation": {"steps": 2},
    "clipping": {"limit": 0.01},
    "ddp": {"sync_batch_norm": True},
    "ema": {"decay": 0.5},
    "freeze": {"layers": ["conv"]},
    "histograms": {"every": 2},
    "lr_finder": {"steps": 20, "lowest": 1e-4},
    "winograd": {"fewest_channels": 1},
}


@pytest.fixture(autouse=True)
def with_a_teacher(monkeypatch, teacher):
    monkeypatch.setitem(OPTIONS, "distillation", teacher)


def can_join(name, chosen):
    return name not in chosen and set(chosen).isdisjoint(conflicts_of(name, TRICKS))


def pairs_among(names):
    return {frozenset(pair) for pair in combinations(names, 2) if can_join(pair[0], pair[1:])}


def sets_covering_all_pairs(names, size):
    """Each set starts from a pair that has not met, and greedily adds what meets the most."""
    unmet = pairs_among(names)
    rng = random.Random(0)
    sets = []
    while unmet:
        chosen = min(sorted(pair) for pair in unmet)
        while len(chosen) < size:
            candidates = [name for name in names if can_join(name, chosen)]
            if not candidates:
                break
            rng.shuffle(candidates)
            gains = [sum({name, other} in unmet for other in chosen) for name in candidates]
            chosen.append(candidates[gains.index(max(gains))])
        sets.append(chosen)
        unmet -= pairs_among(chosen)
    return sets


def dealt_out(names, count):
    """Deals the tricks out into sets of about equal size, keeping conflicts apart."""
    sets = [[] for _ in range(count)]
    for name in sorted(names, key=lambda name: -len(conflicts_of(name, TRICKS))):
        allowed = [chosen for chosen in sets if can_join(name, chosen)]
        min(allowed, key=len).append(name)
    return sets


COVERING = sets_covering_all_pairs(CHEAP, 28)
WITH_AN_EXPENSIVE_ONE = [[name, *chosen] for name in EXPENSIVE for chosen in dealt_out(CHEAP, 3)]
LARGEST = sets_covering_all_pairs(CHEAP, len(CHEAP))
EVERYTHING = EXPENSIVE + [name for name in LARGEST[0] if name != "progressive_resizing"]
"""Progressive resizing is left out, since C++ kernels for each of its sizes take minutes."""


def short_id(names):
    return "+".join(name[:4] for name in names[:8])


def train_together(fit, names, stop_at=None):
    tricks = {name: OPTIONS.get(name, True) for name in names}
    settings = {"tricks": tricks, "model.nodes": NODES, "train.batch_size": 10, "train.steps": 8}
    if "reflect_padding" in names:
        settings["data.augment"] = ["shift"]
    if "hard_examples" in names:  # It acts from the second epoch on.
        settings["data.share"] = 0.3
    run = fit(settings, stop_at=stop_at)
    assert np.isfinite(run.curve("train/loss")[1]).all()
    return run


def assert_all_took_effect(run, names):
    excused = set(NEED_A_GPU)
    if "forget_zero_grad" in names:
        excused.add("set_to_none")
    if "overfit_batch" in names:  # Its batch is neither augmented nor drawn again.
        excused |= {"alternating_flips", "reflect_padding", "balanced_sampling", "hard_examples"}
    if "amp" in names:
        excused.add("winograd")
    if "compile" in names and "ddp" in names:
        assert any("cannot trace SyncBatchNorm" in warning for warning in run.warnings)
        excused.add("compile")
    idle = {name for name in names if not run.tricks[name]["effective"]}
    assert run.steps == 8 and idle <= excused, run.warnings


def test_the_sets_cover_every_pair():
    met = set()
    for names in [*COVERING, *WITH_AN_EXPENSIVE_ONE, EXPENSIVE]:
        met |= pairs_among(names)
    assert met == pairs_among(TRICKS.names())


def test_all_cheap_tricks_without_a_conflict_take_effect_together(fit):
    assert_all_took_effect(train_together(fit, LARGEST[0]), LARGEST[0])


@pytest.mark.slow
@pytest.mark.parametrize("names", [*LARGEST[1:], EVERYTHING], ids=len)
def test_as_many_tricks_as_go_together_all_take_effect(fit, names):
    assert_all_took_effect(train_together(fit, names), names)


@pytest.mark.slow
@pytest.mark.parametrize("names", [*COVERING, *WITH_AN_EXPENSIVE_ONE, EXPENSIVE], ids=short_id)
def test_sets_of_tricks_take_effect_and_resume_exactly(fit, names, request):
    if "progressive_resizing" in names:
        request.getfixturevalue("traced_graph_runs")
    whole = train_together(fit, names)
    assert_all_took_effect(whole, names)
    stopped = train_together(fit, names, stop_at=3)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)

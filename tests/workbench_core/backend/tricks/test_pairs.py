"""Sets of tricks in which every pair meets at least once."""

import random
from itertools import combinations

import numpy as np
import pytest

from tests.support.runs import NEED_A_GPU, assert_same_run
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.catalog.tricks import TRICKS, conflicts_of

NAMES = [entry.name for entry in TRICKS]
PAIRS = {pair for pair in combinations(NAMES, 2) if pair[1] not in conflicts_of(pair[0], TRICKS)}
OPTIONS = {
    "amp": {"dtype": "fp16"},
    "accumulation": {"steps": 2},
    "clipping": {"limit": 0.01},
    "ddp": {"sync_batch_norm": True},
    "ema": {"decay": 0.5},
    "freeze": {"layers": ["conv1"]},
    "histograms": {"every": 2},
    "lr_finder": {"steps": 20, "lowest": 1e-4},
}


def covering(most):
    """Greedy: each set starts from a pair that has not met, and takes what meets the most."""
    left, sets, draws = set(PAIRS), [], random.Random(0)
    while left:
        chosen = list(min(left))
        while len(chosen) < most:
            free = [
                n
                for n in NAMES
                if n not in chosen and not set(chosen) & set(conflicts_of(n, TRICKS))
            ]
            if not free:
                break
            draws.shuffle(free)
            chosen.append(
                max(free, key=lambda n: sum((n, c) in left or (c, n) in left for c in chosen))
            )
        sets.append([name for name in NAMES if name in chosen])
        left -= set(combinations(sets[-1], 2))
    return sets


def train_together(fit, names, **more):
    tricks = {name: OPTIONS.get(name, True) for name in names}
    run = fit({"tricks": tricks, "train.batch_size": 10, "train.steps": 8}, **more)
    assert np.isfinite(run.curve("train/loss")[1]).all()
    idle = {name for name in names if not run.tricks[name]["effective"]}
    excused = {*NEED_A_GPU, *["set_to_none"] * ("forget_zero_grad" in names)}
    if {"compile", "ddp"} <= set(names):  # With the CPU's SyncBatchNorm.
        assert any("cannot trace SyncBatchNorm" in warning for warning in run.warnings)
        excused.add("compile")
    assert more or idle <= excused, run.warnings
    return run


@pytest.mark.parametrize(
    "names",
    [pytest.param(names, marks=pytest.mark.slow) for names in covering(len(NAMES))],
    ids=len,
)
def test_as_many_tricks_as_go_together(fit, names):
    assert train_together(fit, names).steps == 8


@pytest.mark.slow
@pytest.mark.parametrize("names", covering(12), ids=lambda names: "+".join(n[:4] for n in names))
def test_a_dozen_tricks_at_a_time_train_and_resume_exactly(fit, names):
    whole, stopped = train_together(fit, names), train_together(fit, names, stop_at=3)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)

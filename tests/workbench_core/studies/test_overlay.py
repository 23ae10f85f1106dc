"""Comparing the curves and the options of runs."""

import numpy as np
import pytest

from workbench_core.client.library import Curves, read_curves
from workbench_core.studies.overlay import differing_options, overlay


def test_seeds_are_grouped_and_only_differences_are_shown(fit, mlp, cli, tmp_path):
    changes = ({"seed": 0}, {"seed": 1}, {"tricks.clipping.limit": 2})
    runs = [fit(values, base=mlp) for values in changes]
    curves = [read_curves(run.path) for run in runs]
    grouped, single = overlay(curves, "train/loss", "epoch", by_seeds=True)
    losses = np.array([run.curve("train/loss")[1] for run in runs[:2]])
    np.testing.assert_allclose(
        [grouped.y, *grouped.band], [losses.mean(0), losses.min(0), losses.max(0)]
    )
    assert single.band is None and single.x[-1] == 2
    assert [row[2:] for row in differing_options(curves, "val/loss")] == [
        ["seed", "tricks.clipping"],
        [0, "-"],
        [1, "-"],
        [0, "on"],
    ]
    paths = [run.path for run in runs]
    cli("compare", *paths, "--by=seconds", "--group-seeds", "--out", tmp_path / "c.svg").wait()
    assert "Untitled, 2 seeds" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize("by_seeds", [False, True])
def test_a_spike_survives_thinning(tmp_path, by_seeds):
    steps = np.arange(100_000)
    values = np.zeros((2, 100_000))
    values[1, 54_321] = 9
    runs = [
        Curves(tmp_path / str(seed), "run", {"seed": seed}, [], {"m": (steps, values[seed])}, {})
        for seed in range(2)
    ]
    line = overlay(runs, "m", "step", by_seeds)[-1]
    highest = line.band[1] if by_seeds else line.y
    assert len(line.x) < 1000 and highest.max() == 9

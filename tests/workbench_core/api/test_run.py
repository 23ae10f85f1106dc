"""A run's curves, and how it draws itself."""

import matplotlib
import numpy as np
import pytest
from torch import nn

import workbench_core as tb
from tests.support.notebooks import Drawn


def test_curves_are_arrays_by_step_epoch_or_seconds(fit):
    run = fit()
    steps, values = run.curve("val/accuracy")
    assert steps.tolist() == [7, 14] and values[-1] == run.metrics["val/accuracy"]
    assert run.curve("val/accuracy", by="epoch").x.tolist() == [1, 2]
    curves = run.curves(by="seconds")
    assert curves.keys() == run.metrics.keys()
    assert (np.diff(curves["train/loss"].x) > 0).all()
    values[:] = 0
    assert run.metrics["val/accuracy"] > 0
    with pytest.raises(tb.InputError, match="Did you mean 'epoch'"):
        run.curve("val/loss", by="epochs")

    (axes,) = run.figure("val/accuracy", by="epoch").axes
    expected = [[1, 2], 100 * run.curve("val/accuracy").values]
    np.testing.assert_allclose(axes.lines[0].get_data(), expected)


def test_a_run_draws_itself_with_its_name_as_text_and_leaves_matplotlib_alone(fit):
    name = "<script>alert(1)</script> & $x$"
    run = fit({"name": name, "train.epochs": 1})
    settings = dict.copy(matplotlib.rcParams)  # Reading the backend by its key would choose one.
    drawn = Drawn(run._repr_html_())
    assert f"{name}: finished, 7 steps." in drawn.text and "script" not in drawn.tags
    assert len(drawn.pictures) == 1
    assert dict.copy(matplotlib.rcParams) == settings


def test_a_watched_run_has_curves_and_draws_itself(tmp_path):
    with tb.watch(nn.Linear(2, 2), out=tmp_path / "own.h5") as watcher:
        for step in (1, 2, 3):
            watcher.log(step, {"train/cost": 1 / step})
    run = tb.open_run(tmp_path / "own.h5")
    assert run.curve("train/cost", by="seconds").values == pytest.approx([1, 1 / 2, 1 / 3])
    drawn = Drawn(run._repr_html_())
    assert "finished, 3 steps" in drawn.text and len(drawn.pictures) == 1

"""The monitor's views, each given made-up records."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPointF

from app.panels.monitor.curves import CurvesView
from app.panels.monitor.histograms import HistogramsView
from app.panels.monitor.memory import MemoryView
from workbench_core.client.series import envelope, smoothed
from workbench_core.spec.experiment.records import Rows, row
from workbench_core.store.contents import RunContents


@pytest.fixture
def show(qtbot, headless):
    def show(view_class, *records):
        view = view_class(headless)
        qtbot.addWidget(view)
        view.resize(900, 400)
        view.show()
        view.show_run(RunContents(records))
        view.refresh()
        view.grab()  # Painting sets the plots' ranges.
        return view

    return show


def losses(values):
    return Rows("metrics/train/loss", {"step": np.arange(1, len(values) + 1), "value": values})


@given(st.integers(1, 5000), st.integers(0, 99))
def test_thinning_keeps_the_ends_and_the_extremes(count, seed):
    y = np.random.default_rng(seed).normal(size=count)
    x, kept = envelope(np.arange(count), y, 50)
    assert {0, count - 1, y.argmin(), y.argmax()} <= set(x) and len(x) <= 104
    assert (kept == y[x]).all()


def test_smoothing_is_the_weighted_mean_of_the_past():
    y = np.random.default_rng(0).normal(size=30)
    expected = [np.average(y[: n + 1], weights=0.8 ** np.arange(n, -1, -1)) for n in range(30)]
    np.testing.assert_allclose(smoothed(np.arange(30), y, 0.8, 100)[1], expected)


def test_a_million_points_keep_their_spike_and_the_cursor_reads_true_values(show):
    values = np.ones(1_000_000)
    values[654_320] = 100
    view = show(CurvesView, losses(values))
    plot = view.plots["loss"]
    steps, drawn = plot.line_data("raw train")
    assert len(steps) < 2000 and steps[drawn.argmax()] == 654_321
    plot.setXRange(654_311, 654_331)
    plot.getViewBox().sigRangeChangedManually.emit((True, False))
    assert np.diff(plot.line_data("raw train")[0]).max() == 1
    plot.scene().sigMouseMoved.emit(plot.getViewBox().mapViewToScene(QPointF(654_321.2, 1)))
    assert view.readout.text() == "Step 654,321  ·  train, this step: loss 100"
    view.log_scale.click()
    assert plot.line_data("raw train")[1].max() == 2


@pytest.mark.parametrize("values", [[np.nan], [1, 0, np.inf], [2, 1e38, np.nan]])
def test_a_diverged_curve_draws_in_both_scales(show, values):
    view = show(CurvesView, losses(np.array(values, float)))
    view.log_scale.click()
    view.grab()
    assert np.isfinite(view.plots["loss"].viewRange()).all()
    assert view.readout.text().endswith(str(values[-1]))


def test_dead_and_non_finite_shares_are_shown(show):
    cells = {"counts": np.ones(48), "low": 0.0, "high": 0.0, "total": 4, "zero": 0.5, "dead": 0.25}
    view = show(HistogramsView, row("histograms/activations/relu", 1, nonfinite=2, **cells))
    assert view.outputs.shares["activations"].text() == "25% dead · 50% zero\n50% not finite"
    assert view.layer.currentText() == "relu (not finite)"


def test_gpu_memory_replaces_the_process_line(show):
    names = ("process", "cuda_allocated", "cuda_reserved", "cuda_peak", "nvml_used")
    rows = [row(f"memory/{name}", 1, value=(i + 1) * 2**20) for i, name in enumerate(names)]
    view = show(MemoryView, *rows)
    caption = view.caption.text()
    assert caption.startswith("CUDA allocated 2 MiB") and caption.endswith("(NVML) 5 MiB")

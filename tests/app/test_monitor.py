"""The monitor's views, each given made-up records."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPointF

from app.panels.monitor.curves import CurvesView
from app.panels.monitor.histograms import HistogramsView
from app.panels.monitor.memory import MemoryView
from app.widgets.plot import Plot
from app.widgets.theme import LIGHT
from workbench_core.client.series import envelope, smoothed
from workbench_core.spec.experiment.records import Fact, Rows, row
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


def test_the_readout_averages_the_last_batches_and_puts_validation_first(show):
    accuracy = np.r_[np.full(199, 0.1), 0.3]
    train = Rows("metrics/train/accuracy", {"step": np.arange(1, 201), "value": accuracy})
    view = show(CurvesView, train, row("metrics/val/accuracy", 200, value=0.1))
    assert view.readout.text() == (
        "Step 200  ·  val: accuracy 10.00%  ·  train, mean of the last 20 steps: accuracy 11.00%"
    )


def test_before_the_first_validation_the_score_has_no_line_and_no_ticks(show):
    view = show(CurvesView, losses(np.ones(9)), row("metrics/val/accuracy", 9, value=0.5))
    plot = view.plots["score"]
    assert list(plot.legend.pens) == ["val"]
    view.show_run(view.contents.until(8))
    view.refresh()
    assert not plot.legend.pens and "after a validation" in plot.placeholder.text()
    assert plot.getAxis("left")._tickLevels == []


@pytest.mark.parametrize("side", ["top", "right"])
def test_a_legend_of_twelve_lines_names_them_all_and_covers_no_data(qtbot, side):
    plot = Plot("Step", "Loss")
    qtbot.addWidget(plot)
    plot.add_legend(side)
    plot.set_theme(LIGHT)
    for number in range(12):
        plot.draw_line(f"lr={number}", np.arange(2), np.arange(2), "red")
    plot.resize(600, 400)
    plot.show()
    qtbot.waitUntil(lambda: plot.legend.left_out == 0)
    assert len(plot.legend.pens) == 12
    shared = plot.legend.sceneBoundingRect() & plot.getViewBox().sceneBoundingRect()
    assert min(shared.width(), shared.height()) <= 1


def outputs_of(kind, layer, dead=0.0):
    cells = {"counts": np.ones(48), "low": 0.0, "high": 1.0, "total": 4, "zero": 0.5}
    return row(f"histograms/{kind}/{layer}", 1, nonfinite=0, dead=dead, **cells)


def choose(view, subject):
    view.subject.setCurrentIndex(view.subject.findData(subject))
    view.subject.activated.emit(0)
    view.grab()


def test_an_mlp_opens_on_its_first_real_layer_and_an_old_run_says_why_it_has_no_weights(show):
    view = show(
        HistogramsView,
        Fact("layers", ["flatten", "hidden"]),
        outputs_of("activations", "flatten", dead=0.05),
        outputs_of("activations", "hidden"),
        outputs_of("gradients", "hidden"),
    )
    assert view.layer.texts() == ["flatten", "hidden"] and view.layer.currentText() == "hidden"
    choose(view, "weights")
    assert view.missing.isVisible() and "version" in view.missing.text()


def parameters_at(step, gradients):
    columns = {
        "step": np.full(3, step),
        "layer": np.array([b"stem", b"head", b"head"]),
        "name": np.array([b"stem.weight", b"head.weight", b"head.bias"]),
        "total": np.full(3, 48),
        "counts": np.ones((3, 48)),
        "low": np.zeros(3),
        "high": np.ones(3),
        "norm": np.array([1.0, 30, 40]),
        "gradient": np.array(gradients, float),
        "update": np.array(gradients, float) / 100,
    }
    return Rows("parameters", columns)


def test_weights_and_sizes_by_layer_are_drawn_on_a_log_scale(show, headless):
    skipped = parameters_at(30, [np.nan] * 3)
    probes = [parameters_at(1, [1, 3, 4]), parameters_at(20, [np.nan, 6, 8]), skipped]
    view = show(HistogramsView, outputs_of("activations", "head"), *probes)
    choose(view, "weights")
    view.select("head")
    assert view.parameter.currentText() == "head.weight" and len(view.weights.ridges.shapes) == 3
    choose(view, "sizes")
    plots = view.sizes.plots
    np.testing.assert_allclose(plots["gradient"].line_data("step 20")[0], [np.nan, 1])
    np.testing.assert_allclose(plots["update"].line_data("step 1")[0], [-2, -3])
    assert view.sizes.readout.text() == "Layers not drawn: 1 frozen or unused"
    headless.navigation.show_evidence("layers/update", 0, 5)
    assert list(plots["update"].legend.pens) == ["step 1"]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.15, 2.5, ["0.2", "0.5", "1", "2"]), (0.55, 0.95, ["0.6", "0.7", "0.8", "0.9"])],
)
def test_a_log_axis_names_only_the_ticks_that_have_room(qtbot, low, high, expected):
    plot = Plot("Step", "Loss")
    qtbot.addWidget(plot)
    axis = plot.getAxis("left")
    axis.setLogMode(True)
    axis.setRange(*np.log10([low, high]))
    ticks = np.array([*np.arange(1, 10) / 10, 1, 2, 3])
    in_view = np.log10(ticks[(low < ticks) & (ticks < high)])
    assert list(filter(None, axis.tickStrings(in_view.tolist(), 1, 1))) == expected

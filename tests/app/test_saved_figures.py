"""Saving what a plot shows: reading it, and the dialog with its preview."""

import numpy as np
import pyqtgraph as pg
import pytest
from matplotlib.colors import to_hex
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor

from app.panels.labels.map_plot import MapPlot, PointGroup
from app.widgets.bar_chart import Bar, BarChart
from app.widgets.figures.snapshots import snapshot_of
from app.widgets.plot import Plot
from app.widgets.saving import figure_of_widget
from app.widgets.theme import DARK, LIGHT, blend
from tests.app.figure_saving import open_dialog, save_as
from tests.support.rasterising import (
    DPI,
    assert_same_in_all_formats,
    difference,
    needs_rasterisers,
)
from workbench_core.studies.figure_options import FigureOptions
from workbench_core.studies.figures import save_figure
from workbench_core.studies.figures.files import render
from workbench_core.studies.plot_snapshot import Curve, Dots, Rule, Shape

STEPS = np.arange(50.0)


@pytest.fixture
def make_plot(qtbot):
    def make(theme=LIGHT):
        plot = Plot("Step", "Loss <b> & $x$")
        qtbot.addWidget(plot)
        plot.add_legend()
        plot.set_theme(theme)
        faint = blend(theme.base, theme.series[0], 0.3)
        plot.draw_line("raw", STEPS, np.cos(STEPS) / 5 - STEPS / 16, faint, bold=False)
        plot.draw_line("a<b", STEPS, -STEPS / 16, theme.series[0])
        plot.draw_line("نرخ", STEPS[::10], -STEPS[::10] / 30, theme.series[1], dots=True)
        plot.draw_band("a<b", STEPS, -STEPS / 14, -STEPS / 18, blend(theme.base, theme.muted, 1))
        plot.draw_marker("branch", 20, theme.muted)
        plot.shade_span((30, 35))
        plot.getAxis("left").setLogMode(True)
        return plot

    return make


def test_a_plot_is_drawn_again_with_its_data_names_and_log_scale(make_plot):
    (axes,) = figure_of_widget(make_plot())().axes
    names = {text.get_text() for text in axes.get_legend().get_texts()}
    assert names == {"a<b", "نرخ", "branch"}
    assert any(np.array_equal(line.get_ydata(), -STEPS / 16) for line in axes.lines)
    ticks = {label.get_text(): label.get_position()[1] for label in axes.get_yticklabels()}
    assert ticks == {"1": 0, "0.1": -1, "0.01": -2, "0.001": -3}


def test_the_dark_theme_is_saved_in_the_colours_of_the_light_one(make_plot):
    light, dark = (
        [mark.stroke.colour for mark in snapshot_of(make_plot(theme)).marks if type(mark) is Curve]
        for theme in (LIGHT, DARK)
    )
    assert len(light) == 3 and np.allclose(light, dark, atol=0.01)


def test_aids_on_the_screen_are_left_out_and_any_other_item_is_kept(qtbot):
    plot = Plot("x", "y")
    qtbot.addWidget(plot)
    hover = pg.InfiniteLine(1)
    hover.setProperty("screen_only", True)
    plot.addItem(hover)
    plot.addItem(pg.ScatterPlotItem([1, 2], [3, 4], brush=["red", "blue"], symbol=["o", "x"]))
    plot.addItem(pg.BarGraphItem(x=[5], height=[2e-7], width=2, brush="green"))
    marks = snapshot_of(plot).marks
    assert not any(isinstance(mark, Rule) for mark in marks)
    dots = {(m.symbol, to_hex(m.fills[0]), m.y[0]) for m in marks if isinstance(m, Dots)}
    assert dots == {("o", "#ff0000", 3), ("X", "#0000ff", 4)}
    (bar,) = (mark for mark in marks if isinstance(mark, Shape))
    assert bar.vertices.min(axis=0).tolist() == [4, 0]
    assert bar.vertices.max(axis=0) == pytest.approx([6, 2e-7], rel=1e-4)


def test_a_hidden_axis_has_no_ticks_unless_it_names_some_for_saving(make_plot):
    plot = make_plot()
    plot.hideAxis("left")
    figure = figure_of_widget(plot)()
    assert render(figure, "png", FigureOptions(dpi=30)).warnings == []
    assert figure.axes[0].get_yticklabels() == []
    plot.getAxis("left").setLogMode(False)
    plot.getAxis("left").saved_ticks = {0: "conv1", -1: "head"}
    (axes,) = figure_of_widget(plot)().axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["head", "conv1"]


def test_the_map_of_embeddings_is_saved_with_its_groups_and_without_its_selection(qtbot):
    plot = MapPlot()
    qtbot.addWidget(plot)
    plot.set_theme(DARK)
    places = np.arange(12.0).reshape(6, 2)
    cats = PointGroup("<cat>", QColor(DARK.series[0]), np.arange(4))
    plot.show_groups(places, [cats, PointGroup("dog", QColor(DARK.error), np.arange(4, 6), "x")])
    plot.mark(np.array([0]))
    figure = figure_of_widget(plot)()
    assert render(figure, "png", FigureOptions(dpi=30)).warnings == []
    (axes,) = figure.axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["<cat>", "dog"]
    assert np.array_equal(np.vstack([dots.get_offsets() for dots in axes.collections]), places)
    assert to_hex(axes.collections[0].get_facecolor()[0]) == LIGHT.series[0]


def test_a_bar_chart_is_saved_with_all_its_rows(driver, qtbot):
    chart = BarChart("Samples")
    qtbot.addWidget(chart)
    chart.show_bars([Bar(f"c{n}", (n, 2), f"{n + 2}") for n in range(30)], ("train", "val"))
    (axes,) = chart._for_paper()().axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [f"c{n}" for n in range(30)]
    assert axes.patches[1].get_path().vertices[-4:, 0].tolist() == [29, 31, 31, 29]


@needs_rasterisers
def test_a_plot_is_the_same_in_png_pdf_and_svg(make_plot, tmp_path):
    make = figure_of_widget(make_plot(DARK))
    for kind in ("png", "pdf", "svg"):
        save_figure(make(), tmp_path / f"plot.{kind}", options=FigureOptions(dpi=DPI))
    assert_same_in_all_formats(tmp_path / "plot")


def test_the_dialog_previews_the_file_and_keeps_the_size_for_the_next(driver, make_plot, tmp_path):
    driver.window = plot = make_plot()
    plot.show()
    dialog = open_dialog(plot)
    form, qtbot = dialog.form, driver.qtbot
    driver.wait(lambda: dialog.preview.image)
    assert [line.text() for line in form.labels] == ["Step", "Loss <b> & $x$"]
    untitled = dialog.preview.image
    qtbot.keyClicks(form.title, "Costs $5")
    form.labels[0].selectAll()
    qtbot.keyClicks(form.labels[0], "Updates")
    form.unit.setCurrentText("in")
    for side, text in zip(form.sides, ("4", "3"), strict=True):
        side.selectAll()
        qtbot.keyClicks(side, text)
        qtbot.keyClick(side, Qt.Key.Key_Tab)
    form.dpi.setValue(200)
    driver.wait(lambda: dialog.is_idle)
    assert dialog.preview.image != untitled and not dialog.message.text()
    dialog.preview.image.save(str(tmp_path / "preview.png"))

    dialog.save(tmp_path / "plot.jpg")
    driver.wait(lambda: dialog.is_idle)
    assert "End its name in .svg" in dialog.message.text() and dialog.isVisible()
    save_as(driver, tmp_path / "plot.png")
    saved, preview = (Image.open(tmp_path / f"{n}.png").convert("RGB") for n in ("plot", "preview"))
    assert saved.size == (800, 600) and difference(saved, preview) == 0

    again = open_dialog(plot)
    assert again.form.options() == FigureOptions(size=(4, 3), dpi=200)
    driver.wait(lambda: again.is_idle)
    again.reject()

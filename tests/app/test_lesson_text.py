"""A lesson's text in the window, and exporting a handout from it."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor, QImage, QPalette

from app.widgets.lesson_text import LessonText
from app.widgets.viewer.opening import viewer_for
from tests.support.lesson_texts import (
    SECRET_COLOUR,
    add_picture,
    defused_texts,
    lesson_with,
    listening,
    png,
    refused_pictures,
    svg,
)
from tests.support.lessons import lesson_table, write_lesson
from workbench_core import open_run
from workbench_core.spec.experiment.experiment import dump_toml


@pytest.fixture
def widget(qtbot):
    """Red text of 40 pixels on black."""
    widget = LessonText()
    qtbot.addWidget(widget)
    font, palette = widget.font(), widget.palette()
    font.setPixelSize(40)
    palette.setColor(QPalette.ColorRole.WindowText, QColor("red"))
    palette.setColor(QPalette.ColorRole.Window, QColor("black"))
    widget.setFont(font)
    widget.setPalette(palette)
    return widget


def painted(widget, text, folder=None):
    widget.show_text(lesson_with(folder=folder), text)
    widget.resize(400, widget.heightForWidth(400))
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


def extent(is_inked, axis):
    return np.flatnonzero(is_inked.any(axis=1 - axis))[[0, -1]]


@pytest.mark.parametrize("formula", [r"\mathrm{H}", r"\mathrm{H}\quad\dfrac{y}{y_j}"])
def test_a_formula_has_the_texts_colour_size_and_baseline(widget, formula):
    is_red = painted(widget, f"H ${formula}$")[..., 0] > 128
    in_text, in_formula = extent(is_red[:, :32], 0), extent(is_red[:, 36:76], 0)
    assert np.abs(in_text - in_formula).max() <= 2


def test_a_paragraph_starts_on_the_side_that_its_language_does(widget):
    assert extent(painted(widget, "net")[..., 0] > 128, 1)[1] < 200
    assert extent(painted(widget, "SGD شبکه")[..., 0] > 128, 1)[1] > 390


def test_a_picture_fits_and_opens_large(widget, qtbot, tmp_path):
    text = add_picture(tmp_path, "a.png", png("blue", (1600, 400)))
    assert (painted(widget, text, tmp_path) == (0, 0, 255)).all(axis=2).sum() == 400 * 100
    qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=QPoint(200, 50))
    assert viewer_for(widget).isVisible()
    viewer_for(widget).close()


def test_a_drawing_is_legible_on_a_dark_page(widget, tmp_path):
    def colours(name, fill):
        drawing = svg(f'<rect width="20" height="20" fill="{fill}"/>')
        pixels = painted(widget, add_picture(tmp_path, name, drawing), tmp_path)
        return tuple(pixels[25, 175]), tuple(pixels[25, 225])

    assert colours("a.svg", "black") == ((0, 0, 0), (255, 255, 255))
    assert colours("b.svg", "currentColor") == ((255, 0, 0), (0, 0, 0))


def test_the_window_loads_nothing_from_outside_the_lesson(widget, tmp_path):
    folder = tmp_path / "lesson"
    with listening() as port:
        for text in [*refused_pictures(folder, port), *defused_texts(folder, port)]:
            assert not (painted(widget, text, folder) == SECRET_COLOUR).all(axis=2).any(), text
    assert (painted(widget, "![](pictures/own.png)", folder) == (0, 0, 255)).all(axis=2).any()


def export(driver, page, path):
    next(each for each in page.menu.actions() if "andout" in each.text()).trigger()
    dialog = page.handout_dialog
    driver.will_fill(driver.choosing(path))
    dialog.save.click()
    return dialog


@pytest.mark.slow
def test_exporting_uses_the_players_result_and_races_the_rest(
    driver, workbench, panels, small, tmp_path, home
):
    table = lesson_table(small)
    table["rounds"] *= 2
    (tmp_path / "a.lesson").write_text(dump_toml(table))
    workbench.files.open(tmp_path / "a.lesson")
    page = panels["Lesson"]
    driver.key("Space")
    driver.wait(lambda: page.player.result)
    page.player.finished.emit()
    assert workbench.navigation.workspace == "Start"
    dialog = export(driver, page, tmp_path / "a.html")
    assert dialog.isVisible()
    assert dialog.status.text() == "Racing round 2 of 2…"
    driver.wait(lambda: not dialog.export.is_busy)
    assert not dialog.isVisible(), dialog.status.text()
    assert (tmp_path / "a.html").read_text("utf-8").count("Measured here: Learns.") == 2
    assert len(list(home.rglob("*.h5"))) == 4
    assert list(page.player.results) == [0]


@pytest.mark.slow
def test_cancelling_an_export_stops_its_race(driver, workbench, panels, small, tmp_path, home):
    endless = small.with_values({"train.epochs": 10**5})
    workbench.files.open(write_lesson(tmp_path / "a.lesson", endless))
    dialog = export(driver, panels["Lesson"], tmp_path / "a.pdf")
    runs = home / "runs" / "lessons"
    driver.wait(lambda: len(list(runs.glob("[!.]*.h5"))) == 2)
    dialog.reject()
    driver.wait(lambda: all(open_run(path).status != "running" for path in runs.glob("[!.]*.h5")))
    assert workbench.can_benchmark and not (tmp_path / "a.pdf").exists()

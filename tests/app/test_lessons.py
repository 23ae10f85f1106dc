"""The start page, the lesson player and presentation mode."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from tests.support.lessons import write_lesson
from workbench_core import open_run
from workbench_core.lessons.files import load_lesson
from workbench_core.spec.catalog import bundled


@pytest.mark.slow
def test_a_presented_lesson_runs_from_the_keyboard(
    driver, window, workbench, panels, small, tmp_path
):
    workbench.files.open(write_lesson(tmp_path / "a.lesson", small))
    player = panels["Lesson"].player
    usual = player.text_pane.question.fontMetrics().height()
    driver.key("F11")
    driver.wait(lambda: "+LR = 0.0" in player.display.code.toPlainText())
    assert player.text_pane.question.fontMetrics().height() > 1.3 * usual
    assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 720
    driver.key("2")
    driver.key("Space")
    driver.wait(lambda: player.result)
    driver.check_screen("lesson-conclusion")
    assert player.text_pane.headline.text() == "Measured here: Learns."
    assert player.text_pane.guess.text() == "✘ You said: <b>R&D."
    for path in player.result.paths:
        assert f"{open_run(path).metrics['val/loss']:.3g}" in player.text_pane.table.rows[0].figures
    assert (
        player.display.race.loss.line_data("Learns")[0][-1] == 14
        and player.display.race.isVisible()
    )
    driver.key("C")
    assert player.display.code.isVisible()
    driver.key("Space")
    driver.key("Escape")
    assert (
        panels["Start"].isVisible()
        and not window.appearance.presenting
        and not window.isFullScreen()
    )


@pytest.mark.slow
def test_going_back_stops_a_race_and_keeps_its_runs(
    driver, workbench, panels, small, tmp_path, home
):
    workbench.files.open(
        write_lesson(tmp_path / "a.lesson", small.with_values({"train.epochs": 10**5}))
    )
    player = panels["Lesson"].player
    driver.key("Space")
    driver.wait(lambda: all("metrics/train/loss" in run.tables for run in player.display.race.runs))
    driver.key("Left")
    paths = list((home / "runs" / "lessons").glob("*.h5"))
    driver.wait(lambda: [open_run(path).status for path in paths] == ["stopped", "stopped"])
    assert player.result is None and player.next.isEnabled()


@pytest.mark.slow
def test_a_race_that_cannot_start_says_why(driver, workbench, panels, small, tmp_path):
    workbench.files.open(
        write_lesson(tmp_path / "a.lesson", small.with_values({"data.source": tmp_path / "gone"}))
    )
    driver.key("Space")
    driver.wait(lambda: "gone" in panels["Lesson"].player.text_pane.error.text())
    assert panels["Lesson"].player.next.isEnabled()


def test_a_demonstration_is_stepped_through_forwards_and_back(driver, workbench, panels):
    workbench.files.open(bundled.lessons()["autograd"])
    player = panels["Lesson"].player
    driver.key("Space")
    driver.wait(lambda: player.result)
    first, second = player.result.frames[:2]
    for key, frame in (("Right", second), ("Left", first)):
        driver.key(key)
        assert player.display.code.toPlainText() == frame.code
        assert player.text_pane.narration.text() == frame.text


@pytest.mark.slow
def test_a_presentation_shows_thick_curves_of_few_points_and_gives_the_layout_back(
    driver, window, workbench, panels, fit
):
    workbench.runs.open(fit({"tricks.histograms": True}).path)
    tables = driver.wait_for_the_end().contents.tables
    steps = np.arange(15, 10**6)
    tables["metrics/train/loss"].append({"step": steps, "value": np.sin(steps)})
    window.docks.by_title["Model"].close()
    driver.key("F11")
    lines = [
        i for i in panels["Curves"].plots["loss"].listDataItems() if i.opts.get("name") == "train"
    ]
    # Qt strokes a thick path in time that grows with the square of its points.
    assert lines[0].opts["pen"].widthF() >= 4 and lines[0].opts["segmentedLineMode"] == "on"
    assert len(lines[0].getData()[0]) < 1000
    assert not panels["Training"].isVisible() and window.minimumSizeHint().width() <= 1280
    driver.key("F11")
    assert panels["Training"].isVisible() and not panels["Model"].isVisible()


def test_the_start_page_offers_lessons_templates_and_recent_runs(driver, fit, home):
    (home / "runs").mkdir(parents=True, exist_ok=True)
    path = fit().path.rename(home / "runs" / "mine.h5")
    window = driver.open_window()
    window.begin(None)
    start = window.panels["Start"]
    assert start.isVisible() and start.lessons.count() == len(bundled.lessons())
    assert sorted(start.templates.keys) == sorted(bundled.templates())

    def pick(links, key):
        window.menus.workspaces["Start"].trigger()
        driver.wait(lambda: key in links.keys)
        links.setCurrentRow(links.keys.index(key))
        driver.qtbot.keyClick(links, Qt.Key.Key_Return)
        assert not start.isVisible()

    pick(start.templates, "gan")
    assert (
        window.workbench.document.experiment.task == "gan"
        and window.panels["Training"].task_form is not None
    )
    pick(start.runs, path)
    assert driver.wait_for_the_end().path == path
    pick(start.lessons, bundled.lessons()["autograd"])
    assert window.panels["Lesson"].player.lesson == load_lesson("1")


def test_dialogs_do_not_take_on_the_large_type_of_the_pages(driver, window, workbench, panels):
    sizes = []
    driver.will_fill(lambda dialog: sizes.append(dialog.path.font().pointSizeF()))
    panels["Start"].ask_for_data()
    workbench.navigation.edit_lesson_requested.emit(None)
    driver.will_fill(lambda dialog: sizes.append(dialog.findChild(QLineEdit).font().pointSizeF()))
    panels["Lesson editor"].editor.lesson_form.fields["text",].picture.click()
    driver.wait(lambda: len(sizes) == 2)
    assert sizes == [panels["Tricks"].search.font().pointSizeF()] * 2

"""The start page, the lesson player and presentation mode."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from tests.support.lessons import write_lesson
from workbench_core import open_run
from workbench_core.lessons.files import load_lesson
from workbench_core.spec.catalog import bundled


def test_a_presented_lesson_runs_from_the_keyboard(driver, window, small, tmp_path):
    window.files.open(write_lesson(tmp_path / "a.lesson", small))
    player = window.classroom.player
    usual = player.script.question.fontMetrics().height()
    driver.key("F11")
    driver.wait(lambda: "+LR = 0.0" in player.stage.code.toPlainText())
    assert player.script.question.fontMetrics().height() > 1.3 * usual
    assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 720
    driver.key("2")
    driver.key("Space")
    driver.wait(lambda: player.result)
    assert player.script.headline.text() == "Measured here: Learns. You said: <b>R&D."
    for path in player.result.paths:
        assert f"{open_run(path).metrics['val/loss']:.3g}" in player.script.findings.text()
    assert player.stage.race.loss.line_data("Learns")[0][-1] == 14 and player.stage.race.isVisible()
    driver.key("C")
    assert player.stage.code.isVisible()
    driver.key("Space")
    driver.key("Escape")
    assert (
        window.start.isVisible() and not window.appearance.presenting and not window.isFullScreen()
    )


@pytest.mark.slow
def test_going_back_stops_a_race_and_keeps_its_runs(driver, window, small, tmp_path, home):
    window.files.open(
        write_lesson(tmp_path / "a.lesson", small.with_values({"train.epochs": 10**5}))
    )
    player = window.classroom.player
    driver.key("Space")
    driver.wait(lambda: all("metrics/train/loss" in run.tables for run in player.stage.race.runs))
    driver.key("Left")
    paths = list((home / "runs" / "lessons").glob("*.h5"))
    driver.wait(lambda: [open_run(path).status for path in paths] == ["stopped", "stopped"])
    assert player.result is None and player.next.isEnabled()


@pytest.mark.slow
def test_a_race_that_cannot_start_says_why(driver, window, small, tmp_path):
    window.files.open(
        write_lesson(tmp_path / "a.lesson", small.with_values({"data.source": tmp_path / "gone"}))
    )
    driver.key("Space")
    driver.wait(lambda: "gone" in window.classroom.player.script.findings.text())
    assert window.classroom.player.next.isEnabled()


def test_a_presentation_shows_thick_curves_of_few_points_and_gives_the_layout_back(
    driver, window, fit
):
    window.runs.open(fit({"tricks.histograms": True}).path)
    tables = driver.wait_for_the_end().contents.tables
    steps = np.arange(15, 10**6)
    tables["metrics/train/loss"].append({"step": steps, "value": np.sin(steps)})
    window.docks.by_title["Model"].close()
    driver.key("F11")
    lines = [
        i for i in window.curves.plots["loss"].listDataItems() if i.opts.get("name") == "train"
    ]
    # Qt strokes a thick path in time that grows with the square of its points.
    assert lines[0].opts["pen"].widthF() >= 4 and lines[0].opts["segmentedLineMode"] == "on"
    assert len(lines[0].getData()[0]) < 1000
    assert not window.training.isVisible() and window.minimumSizeHint().width() <= 1280
    driver.key("F11")
    assert window.training.isVisible() and not window.model.isVisible()


def test_the_start_page_offers_lessons_templates_and_recent_runs(driver, fit, home):
    (home / "runs").mkdir(parents=True)
    path = fit().path.rename(home / "runs" / "mine.h5")
    window = driver.open_window()
    window.welcome.begin(None)
    start = window.start
    assert start.isVisible() and start.lessons.count() == len(bundled.lessons())
    assert sorted(start.templates.keys) == sorted(bundled.templates())

    def pick(shelf, key):
        window.menus.workspaces["Start"].trigger()
        driver.wait(lambda: key in shelf.keys)
        shelf.setCurrentRow(shelf.keys.index(key))
        driver.qtbot.keyClick(shelf, Qt.Key.Key_Return)
        assert not start.isVisible()

    pick(start.templates, "gan")
    assert window.document.experiment.task == "gan" and window.training.task_form is not None
    pick(start.runs, path)
    assert driver.wait_for_the_end().path == path
    pick(start.lessons, bundled.lessons()["autograd"])
    assert window.classroom.player.lesson == load_lesson("1")


def test_two_selected_runs_are_saved_as_a_lesson(driver, window, fit, home, tmp_path):
    (home / "runs").mkdir(parents=True, exist_ok=True)
    for number, rate in enumerate((0.1, 0.2)):
        fit({"train.lr": rate, "train.steps": 2}).path.rename(home / "runs" / f"{number}.h5")
    window.docks.switch("Compare")
    driver.wait(lambda: len(window.bench.table.runs) == 2)
    window.bench.table.view.selectAll()

    def describe(dialog):
        dialog.title.setText('A "rate"')
        dialog.attach.setChecked(True)
        dialog.accept()

    def agree(box):
        assert "4 of your files" in box.text() and "train-images" in box.detailedText()
        box.button(box.StandardButton.Yes).click()

    driver.will_fill(describe, agree, driver.choosing(tmp_path / "rates"))
    window.classroom.save_comparison.trigger()
    driver.wait(lambda: window.banner.message.text().startswith("Saved"))
    lesson = load_lesson(tmp_path / "rates.lesson")
    assert lesson.title == 'A "rate"'
    assert [(a.name, a.recorded.steps) for a in lesson.rounds[0].arms] == [
        ("train.lr=0.1", (1, 2)),
        ("train.lr=0.2", (1, 2)),
    ]

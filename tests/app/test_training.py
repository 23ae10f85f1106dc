"""Training, controlling and replaying runs from the window."""

import os
import sys

import h5py
import numpy as np
import psutil
import pytest
from PySide6.QtCore import Qt

from tests.app.driver import RUN_VIEWS
from tests.support.runs import assert_same_run
from tests.support.waiting import steps_of
from workbench_core import load_experiment, open_run
from workbench_core.spec.protocol.data import AugmentationPreviewRequest
from workbench_core.store.hdf5 import read_fact, replace_fact

ENDLESS = {"train.epochs": 100_000}


def test_the_starter_learns_and_every_view_shows_it(driver, fit):
    window = driver.open_window()
    assert not any(window.panels[title].shows_data for title in RUN_VIEWS)
    window.workbench.document.edit({"train.epochs": 2, "train.device": "cpu"}, "")
    driver.press("train")
    assert not window.menus.run.train.isEnabled()
    driver.wait(lambda: all("starting" in window.panels[each].hint.text() for each in RUN_VIEWS))
    feed = driver.wait_for_the_end()
    driver.check_screen("starter-trained")
    _, loss = window.panels["Curves"].plots["loss"].line_data("train")
    assert loss[-1] < loss[0] / 3
    assert len(window.panels["Histograms"].outputs.ridges["gradients"].shapes) == 9
    assert len(window.panels["Batch"].grid.pictures) == 16
    assert "whole process" in window.panels["Memory"].caption.text()
    assert window.status.text.text().startswith("Finished  ·  step 80 of 80")
    assert window.status.split.seconds["backward"] > 0
    assert "✓" in window.panels["Tricks"].toggles["channels_last"].evidence.text()
    assert window.menus.run.train.isEnabled() and not window.banner.isVisible()
    driver.wait(
        lambda: "finished" in (window.panels["Runs"].list.item(0) or window.status.text).text()
    )
    settings = {"train.epochs": 2, "train.device": "cpu", "tricks.histograms": False}
    assert_same_run(open_run(feed.path), fit(settings, base=load_experiment()))


@pytest.mark.slow
def test_step_pause_stop_and_resume(driver, window, workbench, fit):
    workbench.document.edit({"train.steps": 300}, "")
    driver.press("step")
    driver.wait(lambda: workbench.runs.shown.paused)
    assert driver.step == 1 and "Continue" in window.menus.run.pause.text()
    driver.press("step")
    driver.wait(lambda: driver.step == 2 and workbench.runs.shown.paused)
    previews = []  # A preview in the middle of a run must leave its result alone.
    request = AugmentationPreviewRequest(workbench.document.experiment)
    workbench.service.ask(request, lambda reply: previews.extend(reply))
    driver.wait(lambda: previews)
    driver.press("pause")
    driver.wait(lambda: driver.step > 2)
    driver.press("stop")
    assert driver.wait_for_the_end().status == "stopped"
    driver.press("resume")
    feed = driver.wait_for_the_end()
    assert feed.contents.tables["metrics/train/loss"]["step"].tolist() == list(range(1, 301))
    assert_same_run(open_run(feed.path), fit({"train.steps": 300}))


@pytest.mark.slow
def test_a_crashed_worker_leaves_the_cause_and_a_resume_button(driver, window, workbench, fit):
    settings = {"train.steps": 600, "train.checkpoint_seconds": 0.1}
    workbench.document.edit(settings, "")
    driver.press("train")
    driver.wait(lambda: driver.step > 10)
    worker = psutil.Process(workbench.runs.training.worker.pid)
    assert sys.platform == "win32" or worker.nice() > os.nice(0)
    worker.kill()
    assert driver.wait_for_the_end().status == "interrupted"
    assert window.banner.isVisible() and "worker process" in window.banner.message.text()
    driver.click(window.banner.resume)
    feed = driver.wait_for_the_end()
    # It has 600 steps on 200 images, so the banner may now say that it overfits.
    assert not window.banner.resume.isVisible()
    assert "worker process" not in window.banner.message.text()
    assert_same_run(open_run(feed.path), fit(settings))


@pytest.mark.slow
def test_a_run_from_a_missing_gpu_is_offered_another_device(driver, fit):
    run = fit({"train.steps": 3}, stop_at=1)
    with h5py.File(run.path, "r+") as file:
        plan = read_fact(file, "plan").value
        plan["choices"]["train.device"] = "mps" if sys.platform != "darwin" else "cuda:0"
        replace_fact(file, "plan", plan)
    window = driver.open_window()
    window.workbench.runs.open(run.path)
    driver.wait(window.menus.run.resume.isEnabled)
    driver.press("resume")
    assert driver.wait_for_the_end().status == "stopped"
    assert "is not available" in window.banner.message.text()
    assert not window.banner.resume.isVisible()
    driver.click(window.banner.resume_elsewhere)
    assert driver.wait_for_the_end().status == "finished"


def test_closing_the_window_saves_the_run(driver, small):
    window = driver.open_window(small.with_values(ENDLESS))
    driver.press("train")
    driver.wait(lambda: driver.step)
    path = window.workbench.runs.shown.path
    assert window.close()
    assert open_run(path).status == "stopped"


def test_stop_before_the_worker_is_ready_is_no_failure(driver, window, workbench):
    workbench.document.edit(ENDLESS, "")
    driver.press("train")
    driver.press("stop")
    assert driver.wait_for_the_end().error is None
    assert window.menus.run.train.isEnabled() and not window.banner.isVisible()


@pytest.mark.slow
def test_missing_data_is_shown_beside_its_field(driver, window, panels, tmp_path):
    driver.type(panels["Data"].form.fields["data.source"], str(tmp_path / "nowhere"))
    driver.press("train")
    driver.wait_for_the_end()
    assert "does not exist" in panels["Data"].form.errors["data.source"].text()
    assert "does not exist" in window.banner.message.text()
    assert not window.banner.resume.isVisible()


def test_a_past_run_replays_from_the_list(driver, fit, home):
    run = fit({"tricks.histograms": True, "name": "<b>old</b>"})
    (home / "runs").mkdir(parents=True, exist_ok=True)
    run.path.rename(home / "runs" / "old.h5")
    window = driver.open_window()
    window.workbench.navigation.show_panel("Runs")
    runs = window.panels["Runs"].list
    driver.wait(runs.count)
    assert runs.item(0).text().startswith("<b>old</b>")
    middle = runs.visualItemRect(runs.item(0)).center()
    driver.qtbot.mouseClick(runs.viewport(), Qt.MouseButton.LeftButton, pos=middle)
    driver.wait_for_the_end()
    assert all(window.panels[title].shows_data for title in RUN_VIEWS)
    np.testing.assert_array_equal(
        window.panels["Curves"].plots["loss"].line_data("raw train"), run.curve("train/loss")
    )
    window.menus.run.reuse.trigger()
    assert window.workbench.document.experiment == run.experiment


def test_the_window_attaches_to_a_command_line_run_and_stops_it(
    driver, window, workbench, cli, small_file
):
    out = small_file.with_suffix(".h5")
    command = cli("run", small_file, "--set", "train.epochs=100000", "--out", out)
    driver.wait(lambda: steps_of(out) > 0)
    workbench.files.open(out)
    driver.wait(window.menus.run.stop.isEnabled)
    driver.press("stop")
    assert driver.wait_for_the_end().status == "stopped"
    command.wait(130)


@pytest.mark.parametrize("name", ["broken.h5", "broken.toml"])
def test_a_damaged_file_is_a_message(driver, window, workbench, tmp_path, small, name):
    (tmp_path / name).write_text("= nonsense")
    workbench.files.open(tmp_path / name)
    driver.wait(window.banner.isVisible)
    assert name in window.banner.message.text() and workbench.document.experiment == small

"""The window as a program on a desktop: its start, its child processes and its crashes."""

import os
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement
from PySide6.QtCore import QTimer

from app.shell.crash_handler import CrashHandler
from tests.support.waiting import wait_for
from workbench_core import open_run

ROOT = Path(__file__).parents[2]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="X11 and /proc")
EDIT_AND_WAIT = """
from app.shell.launch import make_application
from app.shell.window import MainWindow
application, window = make_application(), MainWindow()
window.workbench.document.edit({"train.lr": 0.125}, "")
application.exec()
"""


@pytest.mark.slow
def test_unsaved_edits_come_back_after_a_kill_but_not_from_a_living_window(driver, home):
    with subprocess.Popen([sys.executable, "-c", EDIT_AND_WAIT]) as other:
        try:
            wait_for(lambda: list((home / "config" / "drafts").glob("[!.]*.json")))
            assert driver.open_window().workbench.autosave.recover() == ""
        finally:
            other.kill()
    window = driver.open_window()
    window.begin(None)
    assert window.workbench.document.experiment.train.lr == 0.125 and window.isWindowModified()
    assert "unsaved edits" in window.banner.message.text() and window.panels["Training"].isVisible()
    driver.will_answer("Discard")
    assert window.close() and not list((home / "config" / "drafts").iterdir())


def test_an_autosave_that_cannot_be_read_is_kept_and_named(driver, home):
    (home / "config" / "drafts").mkdir(parents=True)
    (home / "config" / "drafts" / "a.json").write_text("{")
    assert "a.unread" in driver.open_window().workbench.autosave.recover()
    assert (home / "config" / "drafts" / "a.unread").read_text() == "{"


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_error_in_any_thread_is_logged_and_shown(driver, window, workbench):
    with CrashHandler() as crash_handler:
        crash_handler.happened.connect(workbench.notices.say)
        QTimer.singleShot(0, lambda: 1 / 0)
        driver.wait(lambda: "ZeroDivisionError" in window.banner.message.text())
        thread = threading.Thread(target=lambda: {}["lost"])
        thread.start()
        thread.join()
        driver.wait(lambda: "KeyError" in window.banner.message.text())
    assert str(crash_handler.path) in window.banner.message.text() and window.isVisible()
    assert crash_handler.path.read_text().count("Traceback") == 2


@pytest.mark.slow
@on_linux
def test_loader_workers_below_the_window_neither_freeze_nor_load_qt(driver, workbench):
    workbench.document.edit(
        {"data.loader": "dataloader", "data.workers": 2, "train.epochs": 10**5}, ""
    )
    driver.press("train")
    driver.wait(lambda: driver.step > 15)
    worker = psutil.Process(workbench.runs.training.worker.pid)
    loaders = worker.children()
    assert len(loaders) >= 2
    for process in (worker, *loaders):
        assert not [each.path for each in process.memory_maps() if "libQt6" in each.path]
    driver.press("stop")
    assert open_run(driver.wait_for_the_end().path).status == "stopped"


@on_linux
@pytest.mark.parametrize(
    ("library", "package"), [("libxcb-cursor.so.0", "libxcb-cursor0"), ("libEGL.so.1", "libegl1")]
)
def test_a_library_that_does_not_load_is_named_with_its_package(tmp_path, library, package):
    (tmp_path / library).write_text("not a library")
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "QT_QPA_PLATFORM": "xcb"}
    ended = subprocess.run(
        [sys.executable, "-m", "app.main"],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert ended.returncode == 1 and package in ended.stderr and "Traceback" not in ended.stderr


def test_the_pyside_that_aborts_under_live_plots_is_never_installed():
    needed = map(
        Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    allowed = next(each for each in needed if each.name.startswith("PySide6")).specifier
    assert list(allowed.filter(["6.11.3", "6.12.0", "6.12.1"])) == ["6.11.3", "6.12.1"]
    pins = [
        line
        for path in ROOT.glob("packaging/pins/*-conda.txt")
        for line in path.read_text().split()
    ]
    versions = [line.split("=")[1] for line in pins if line.startswith("pyside6=")]
    assert versions and all(version in allowed for version in versions)

"""What happens before the window's first paint, and what waits until after it."""

import subprocess
import sys

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from app.shell.panel_table import PANELS
from app.shell.window import MainWindow
from tests.app.driver import LEFT
from workbench_core.spec.catalog import bundled

PRINT_MODULES_AT_FIRST_PAINT = """
import os, sys
from app.main import main
from app.shell.window import MainWindow
def paint_event(window, event):
    print(*sys.modules, flush=True)
    os._exit(0)
MainWindow.paintEvent = paint_event
main()
"""
NOT_BEFORE_THE_FIRST_PAINT = (
    "app.shell.panel_table",
    "markdown_it",
    "matplotlib",
    "PIL",
    "pyarrow",
    "pygments",
    "pyqtgraph",
    "qtawesome",
    "qtpy",
    "rich",
    "scipy",
    "torch",
    "typer",
)


def test_only_the_start_page_is_imported_before_the_first_paint():
    command = [sys.executable, "-c", PRINT_MODULES_AT_FIRST_PAINT]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in NOT_BEFORE_THE_FIRST_PAINT if name in modules] == []
    panels = {name.split(".")[2] for name in modules if name.startswith("app.panels.")}
    assert panels == {"start"}


@pytest.fixture
def staged(driver):
    window = MainWindow(staged=True)
    driver.windows.append(window)
    return window


def test_the_panels_follow_the_first_paint_and_then_the_file_opens(driver, staged):
    staged.begin(bundled.templates()["mlp"])
    assert list(staged.docks.by_title) == ["Start"]
    driver.wait(lambda: staged.build.is_finished)
    assert list(staged.docks.by_title)[1:] == [spec.title for spec in PANELS]
    assert staged.panels["Training"].isVisible()
    assert staged.panels["Training"].form.fields["name"].text.text() == "MLP"
    titles = [action.text().replace("&", "") for action in staged.menuBar().actions()]
    assert titles[3:] == ["Model", "Tricks", "Run", "Study", "Lessons", "View", "Help"]


def test_a_key_that_is_pressed_at_once_meets_a_whole_window(staged):
    staged.begin(None)
    staged.activateWindow()
    QTest.keyClick(staged.windowHandle(), Qt.Key.Key_Shift)
    assert staged.build.is_finished


@pytest.mark.slow
def test_a_click_that_comes_at_once_is_carried_out(staged):
    staged.begin(None)
    button = staged.menus.toolbar.widgetForAction(staged.menus.workspaces["Monitor"])
    assert not staged.build.is_finished
    QTest.mouseClick(staged.windowHandle(), LEFT, pos=button.mapTo(staged, QPoint(5, 5)))
    assert staged.panels["Curves"].isVisible()


def test_closing_before_the_panels_are_built_keeps_the_saved_layout(staged):
    staged.workbench.settings.setValue("layouts/Monitor", "as it was")
    staged.show()
    assert staged.close()
    assert staged.workbench.settings.value("layouts/Monitor") == "as it was"

import pytest
from PySide6.QtCore import QThread, QTimer

from app.state.workbench import Workbench
from tests.app.driver import Driver


def assert_nothing_runs_below(root):
    assert not [thread for thread in root.findChildren(QThread) if thread.isRunning()]
    repeating = [timer for timer in root.findChildren(QTimer) if not timer.isSingleShot()]
    assert not [timer for timer in repeating if timer.isActive()]


@pytest.fixture
def driver(qtbot):
    driver = Driver(qtbot)
    yield driver
    for window in driver.windows:
        window.shut_down()
        assert_nothing_runs_below(window)
        window.deleteLater()


@pytest.fixture
def window(driver, small):
    return driver.open_window(small)


@pytest.fixture
def workbench(window):
    return window.workbench


@pytest.fixture
def panels(window):
    return window.panels


class ScriptedPrompts:
    """Answers the Workbench's questions from its attributes. It trusts no Python file."""

    def __init__(self):
        self.asked_to_run = []
        self.unsaved_edits = "discard"
        self.save_path = None
        self.asked_for_data = []
        self.data_place = None
        self.asked_about_code = []
        self.code_choice = None

    def may_run(self, path, source):
        self.asked_to_run.append(path)
        return False

    def may_run_commands(self, commands):
        self.asked_to_run.append(commands)
        return False

    def about_unsaved_edits(self):
        return self.unsaved_edits

    def where_to_save(self, folder, name):
        return self.save_path

    def where_is_data(self, source):
        self.asked_for_data.append(source)
        return self.data_place

    def which_code(self, changes):
        self.asked_about_code.append(changes)
        return self.code_choice


@pytest.fixture
def prompts():
    return ScriptedPrompts()


@pytest.fixture
def headless(qapp, prompts, small):
    """A Workbench with no window."""
    workbench = Workbench(prompts)
    workbench.document.replace(small, None)
    yield workbench
    workbench.shut_down()
    assert_nothing_runs_below(workbench)
    workbench.deleteLater()

"""The table of panels, the workspaces that follow from it, and saved layouts."""

import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QTabBar

from app.shell.layouts import Room, plan_splits
from app.shell.panel_spec import PanelSpec, below, tab_after
from app.shell.panel_table import PANELS
from app.state.navigation import WORKSPACES
from app.widgets.theme import DARK
from tests.app.toy_panel import SeedPanel

SAVED_SETTINGS = Path(__file__).parents[1] / "fixtures" / "format-1" / "settings"
"""The settings folder as the window of commit d647c65 wrote it. Never write it anew."""


def open_panels(window):
    return {title for title, dock in window.docks.by_title.items() if dock.isVisible()}


def tabs_beside(window, title):
    return {dock.objectName() for dock in window.tabifiedDockWidgets(window.docks.by_title[title])}


@pytest.fixture
def with_toy_panel():
    PANELS.append(PanelSpec("Seed", SeedPanel, {"Compare": tab_after("Overlay")}))
    yield
    PANELS.pop()


@pytest.mark.slow
def test_a_new_panel_is_one_module_and_one_row(with_toy_panel, driver):
    window = driver.open_window()
    workbench = window.workbench
    assert "Seed" not in open_panels(window)
    workbench.navigation.show_panel("Seed")
    assert workbench.navigation.workspace == "Compare"
    assert "Seed" in open_panels(window) and tabs_beside(window, "Overlay") == {"Seed"}

    workbench.document.edit({"seed": 7}, "")
    window.menus.themes["dark"].trigger()
    assert window.panels["Seed"].text() == "The seed is 7."
    assert window.panels["Seed"].theme == DARK

    toggles = window.menus.panel_toggles.actions()
    (menu_entry,) = [action for action in toggles if action.text() == "Seed"]
    menu_entry.trigger()
    window.shut_down()
    again = driver.open_window()
    again.workbench.navigation.switch("Compare")
    assert "Seed" not in open_panels(again)
    again.menus.reset_layout.trigger()
    assert "Seed" in open_panels(again)


def test_a_new_panel_appears_in_a_layout_that_was_saved_without_it(with_toy_panel, driver, home):
    shutil.copytree(SAVED_SETTINGS, home / "config")
    window = driver.open_window()
    window.workbench.navigation.switch("Compare")
    assert "Seed" in open_panels(window) and "Queue" not in open_panels(window)
    assert tabs_beside(window, "Overlay") == {"Seed"}
    assert not window.panels["Overlay"].visibleRegion().isEmpty()


def test_the_settings_of_an_earlier_release_are_restored(driver, home):
    shutil.copytree(SAVED_SETTINGS, home / "config")
    window = driver.open_window()
    workbench = window.workbench
    window.begin(None)
    assert window.appearance.theme == DARK and not workbench.begins_with_start_page
    assert workbench.files.recent() == [Path("first.toml"), Path("second.trickbench")]
    experiment = workbench.document.experiment
    assert experiment.train.lr == 0.125 and "mixup" in experiment.tricks

    for workspace, closed in (("Monitor", "Histograms"), ("Design", "Code"), ("Compare", "Queue")):
        workbench.navigation.switch(workspace)
        by_default = {spec.title for spec in PANELS if workspace in spec.places}
        # That release had these panels in these workspaces, and they stay where the user left them.
        moved = {"Verdicts", "Evaluation", "Predict", "Audit", "Augmentation", "Loaders"}
        assert open_panels(window) - moved == by_default - {closed}
    assert tabs_beside(window, "All runs") == {"Evaluation"}
    workbench.navigation.switch("Monitor")
    assert tabs_beside(window, "Tricks") == {"Memory"}


@pytest.mark.slow
def test_each_workspace_comes_back_with_its_own_panels_only(driver, window, workbench):
    for name in ["Start", "Monitor", "Design", "Lesson", "Compare", "Monitor"] * 3:
        workbench.navigation.switch(name)
        driver.qtbot.wait(5)
        expected = {name}
        if name in WORKSPACES:
            expected = {spec.title for spec in PANELS if name in spec.places}
        assert open_panels(window) == expected


def test_a_row_that_leans_on_a_missing_panel_is_refused():
    specs = [*PANELS, PanelSpec("Seed", SeedPanel, {"Design": below("Queue")})]
    with pytest.raises(ValueError, match="'Queue' has no place in Design"):
        plan_splits(specs, "Design", Room(1920, 980))


def test_a_window_that_was_closed_maximised_opens_again_with_its_layout(driver):
    first = driver.open_window()
    first.showMaximized()
    first.docks.by_title["Histograms"].close()
    first.shut_down()
    second = driver.open_window()
    assert second.isMaximized() and second.docks.by_title["Histograms"].isHidden()


def test_returning_to_a_workspace_leaves_no_tab_bars_behind(qapp, qtbot, window, workbench):
    def tab_bars():
        qapp.processEvents()  # Like a dialog's loop, this does not carry out `deleteLater`.
        own = window.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly)
        shown = [bar for bar in own if bar.isVisible() and bar.x() >= 0]
        return sorted([bar.tabText(index) for index in range(bar.count())] for bar in shown)

    at_first = tab_bars()
    assert ["Training", "Data", "Diagnosis"] in at_first
    workbench.navigation.switch("Start")
    assert tab_bars() == []
    workbench.navigation.switch("Monitor")
    assert tab_bars() == at_first
    workbench.settings.setValue("layouts/Monitor", QByteArray(b"damaged"))
    window.docks.restore()
    qtbot.waitUntil(lambda: tab_bars() == at_first)

"""The forms, files and settings of the window as a whole."""

import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QSlider, QTableView

from app.panels.monitor.view import View
from app.widgets.theme import DARK
from workbench_core import load_experiment
from workbench_core.spec.catalog.tricks import TRICKS


def test_every_trick_has_a_toggle_and_every_edit_can_be_undone(driver, workbench, panels, small):
    for entry in TRICKS:
        driver.tick(panels["Tricks"].toggles[entry.name].box)
        assert list(workbench.document.experiment.tricks) == [entry.name]
        driver.press("undo")
        assert not panels["Tricks"].toggles[entry.name].box.isChecked()
    assert workbench.document.experiment == small


def test_a_trick_keeps_its_options_while_it_is_off(driver, workbench, panels):
    toggle = panels["Tricks"].toggles["accumulation"]
    driver.tick(toggle.box)
    driver.type(toggle.form.fields["tricks.accumulation.steps"], "7")
    driver.tick(toggle.box)
    driver.tick(toggle.box)
    assert workbench.document.experiment.tricks["accumulation"].steps == 7


def test_a_wrong_value_is_explained_and_train_does_not_use_the_old_one(driver, workbench, panels):
    form = panels["Training"].form
    driver.type(form.fields["train.lr"], "fast", enter=False)
    driver.press("train")
    assert "must be a number" in form.errors["train.lr"].text() and workbench.runs.shown is None
    driver.type(form.fields["train.lr"], "3e-4")
    assert workbench.document.experiment.train.lr == 0.0003 and form.commit() is None


def test_the_graph_shows_shapes_and_marks_the_node_at_fault(driver, workbench, panels):
    def texts():
        return set(map(panels["Model"].graph.label, panels["Model"].graph.edges))

    driver.wait(lambda: {"1×28×28", "16×7×7", "64"} <= texts())
    driver.wait(lambda: "200 training, 50 validation" in panels["Data"].summary.text())
    workbench.document.edit({"data.image_size": 2}, "")
    driver.wait(lambda: panels["Model"].graph.nodes["pool1"].look.tone == "fault")
    assert "cannot take 16x1x1" in panels["Model"].problem.text()


def test_files_theme_and_layout_are_remembered(driver, window, workbench, panels, tmp_path):
    driver.type(panels["Training"].form.fields["name"], "R&D [*] <i>")
    assert window.isWindowModified()
    assert workbench.files.save_to(tmp_path / "mine.toml") and not window.isWindowModified()
    window.menus.themes["dark"].trigger()
    window.docks.by_title["Histograms"].close()
    assert window.close()
    again = driver.open_window()
    assert again.palette().window().color().name() == DARK.window
    assert not again.docks.by_title["Histograms"].isVisible()
    again.menus.recent.aboutToShow.emit()
    again.menus.recent.actions()[0].trigger()
    assert again.workbench.document.experiment == load_experiment(tmp_path / "mine.toml")
    assert again.panels["Training"].form.fields["name"].text.text() == "R&D [*] <i>"
    again.menus.reset_layout.trigger()
    assert again.docks.by_title["Histograms"].isVisible()


@pytest.mark.parametrize(("answer", "closes"), [("Cancel", False), ("Discard", True)])
def test_unsaved_edits_are_asked_about(driver, window, workbench, answer, closes):
    workbench.document.edit({"seed": 4}, "")
    driver.will_answer(answer)
    assert window.close() == closes


def test_a_first_window_leaves_room_for_its_title_bar(window):
    assert window.height() <= window.screen().availableSize().height() - 30


def test_it_fits_a_small_screen_and_every_control_has_a_name(window):
    for view in window.findChildren(View):
        view.prepare()
    assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 680
    for kind in (QAbstractButton, QComboBox, QSlider):
        for control in window.findChildren(kind):
            belongs_to_qt = isinstance(control.parent(), QLineEdit | QTableView)
            if not (belongs_to_qt or control.objectName().startswith(("qt_", "Scroll"))):
                assert control.accessibleName() or control.text()

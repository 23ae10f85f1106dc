import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QSlider, QTableView

from app.widgets.theme import DARK
from workbench_core import load_experiment
from workbench_core.spec.catalog.tricks import TRICKS


def tick(driver, box):
    driver.qtbot.mouseClick(box, Qt.MouseButton.LeftButton, pos=QPoint(6, box.height() // 2))


def test_every_trick_has_a_toggle_and_every_edit_can_be_undone(driver, window, small):
    for entry in TRICKS:
        tick(driver, window.tricks.toggles[entry.name].box)
        assert list(window.document.experiment.tricks) == [entry.name]
        driver.press("undo")
        assert not window.tricks.toggles[entry.name].box.isChecked()
    assert window.document.experiment == small


def test_a_trick_keeps_its_options_while_it_is_off(driver, window):
    toggle = window.tricks.toggles["accumulation"]
    tick(driver, toggle.box)
    driver.type(toggle.form.fields["tricks.accumulation.steps"], "7")
    tick(driver, toggle.box)
    tick(driver, toggle.box)
    assert window.document.experiment.tricks["accumulation"].steps == 7


def test_a_wrong_value_is_explained_and_train_does_not_use_the_old_one(driver, window):
    form = window.training.form
    driver.type(form.fields["train.lr"], "fast", enter=False)
    driver.press("train")
    assert "must be a number" in form.errors["train.lr"].text() and window.runs.shown is None
    driver.type(form.fields["train.lr"], "3e-4")
    assert window.document.experiment.train.lr == 0.0003 and form.commit() is None


def test_the_graph_shows_shapes_and_marks_the_node_at_fault(driver, window):
    def texts():
        return set(map(window.model.graph.label, window.model.graph.edges))

    driver.wait(lambda: {"1×28×28", "16×7×7", "64"} <= texts())
    driver.wait(lambda: "200 training, 50 validation" in window.data.summary.text())
    window.document.edit({"data.image_size": 2}, "")
    driver.wait(lambda: window.model.graph.nodes["pool1"].look.tone == "fault")
    assert "cannot take 16x1x1" in window.model.problem.text()


def test_files_theme_and_layout_are_remembered(driver, window, tmp_path):
    driver.type(window.training.form.fields["name"], "R&D [*] <i>")
    assert window.isWindowModified()
    assert window.files.save_to(tmp_path / "mine.toml") and not window.isWindowModified()
    window.menus.themes["dark"].trigger()
    window.docks.by_title["Histograms"].close()
    assert window.close()
    again = driver.open_window()
    assert again.palette().window().color().name() == DARK.window
    assert not again.docks.by_title["Histograms"].isVisible()
    again.menus.recent.aboutToShow.emit()
    again.menus.recent.actions()[0].trigger()
    assert again.document.experiment == load_experiment(tmp_path / "mine.toml")
    assert again.training.form.fields["name"].text.text() == "R&D [*] <i>"
    again.menus.reset_layout.trigger()
    assert again.docks.by_title["Histograms"].isVisible()


@pytest.mark.parametrize(("answer", "closes"), [("Cancel", False), ("Discard", True)])
def test_unsaved_edits_are_asked_about(driver, window, answer, closes):
    window.document.edit({"seed": 4}, "")
    driver.will_answer(answer)
    assert window.close() == closes


def test_it_fits_a_small_screen_and_every_control_has_a_name(window):
    for view in window.views:
        view.prepare()
    assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 680
    for kind in (QAbstractButton, QComboBox, QSlider):
        for control in window.findChildren(kind):
            qts_own = isinstance(control.parent(), QLineEdit | QTableView)
            if not (qts_own or control.objectName().startswith(("qt_", "Scroll"))):
                assert control.accessibleName() or control.text()


def test_each_workspace_comes_back_with_its_own_panels_only(driver):
    window, seen = driver.open_window(), {}
    for name in ["Start", "Monitor", "Design", "Lesson", "Compare", "Monitor"] * 3:
        window.docks.switch(name)
        driver.qtbot.wait(5)
        shown = {title for title, dock in window.docks.by_title.items() if dock.isVisible()}
        assert seen.setdefault(name, shown) == shown
    assert seen["Start"] == {"Start"} and not seen["Monitor"] & {"Start", "Lesson", "Layers"}

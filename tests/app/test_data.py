import pytest
from PySide6.QtCore import QMimeData, QPoint, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from tests.support.datasets import write_classes
from workbench_core import open_run
from workbench_core.spec.experiment import user_code


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    details = (
        Qt.DropAction.CopyAction,
        data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    for kind in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(window, kind(QPoint(50, 200), *details))


def test_drop_two_folders_see_what_is_wrong_race_and_train(driver, window, tmp_path):
    first = write_classes(tmp_path / "one", {"<b>cat": 12, "dog": 2}, ".jpg")
    second = write_classes(tmp_path / "two", {"dog": 1, "狐": 4}, size=(50, 40))
    (second / "狐" / "0.png").write_text("no picture")
    drop(window, first, second)
    driver.wait(lambda: window.audit.chart.bars)
    bars = {bar.name: bar.figure for bar in window.audit.chart.bars}
    assert bars == {"<b>cat": "12", "dog": "3", "狐": "3"}
    assert "0.png: not an image" in window.audit.problems.toPlainText()
    assert "imbalanced" in window.audit.warnings.text()
    window.docks.bring_forward("Loaders")
    driver.click(window.race.button)
    driver.wait(window.race.button.isEnabled)
    assert {"fast", "dataloader"} <= {bar.name for bar in window.race.chart.bars}
    window.race.grab()
    driver.press("train")
    assert open_run(driver.wait_for_the_end().path).status == "finished"
    assert "0.png" in window.banner.message.text()
    window.document.edit({"data.image_size": 20}, "")
    assert "changed since" in window.audit.stale.text()


@pytest.mark.slow
def test_a_check_can_be_cancelled_and_the_service_comes_back(driver, window):
    window.check_data()
    driver.click(window.audit.waiting.cancel)
    driver.wait(window.audit.button.isEnabled)
    assert window.audit.message.text() == "Cancelled." and not window.audit.waiting.isVisible()
    driver.click(window.audit.button)
    driver.wait(lambda: "250 usable samples" in window.audit.message.text())


def test_the_augmentation_list_is_edited_with_a_live_grid(driver, window):
    panel = window.augment
    window.docks.bring_forward("Augmentation")
    driver.wait(lambda: panel.grid.samples)
    assert all((views[0] == views[1]).all() for views in panel.grid.samples)
    add = {action.text(): action for action in panel.add.menu().actions()}
    for title in ("Normalise", "Shift", "Flip"):
        add[title].trigger()
    driver.type(panel.form.fields["data.augment.1.p"], "1")
    driver.click(panel.down)
    assert "can only be last" in panel.message.text()
    driver.click(panel.up)
    assert [o.op for o in window.document.experiment.data.augment] == ["flip", "shift", "normalise"]
    panel.list.setCurrentRow(1)
    driver.click(panel.remove)
    driver.type(panel.form.fields["data.augment.1.mean"], "0.5")
    assert window.document.experiment.data.augment[1].arguments.mean == (0.5,)
    driver.wait(lambda: all((views[0][:, ::-1] == views[1]).all() for views in panel.grid.samples))
    assert panel.grid.samples and not panel.grid.grab().isNull()
    for _ in range(7):
        driver.press("undo")
    assert panel.list.count() == 0 and panel.form is None


@pytest.mark.slow
def test_a_python_file_runs_only_after_a_yes(driver, window, tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    file = tmp_path / "mine.py"
    file.write_text(
        "open(__file__ + '.ran', 'w').close()\nRows = [([i, 1.0], i % 2) for i in range(9)]"
    )
    driver.will_answer("No")
    window.document.edit({"data.source": f"{file}:Rows", "model.source": "mlp"}, "")
    driver.wait(lambda: "trust" in window.data.form.errors["data.source"].text())
    assert not (tmp_path / "mine.py.ran").exists()
    driver.will_answer("Yes")
    driver.press("train")
    assert driver.wait_for_the_end().status == "finished"

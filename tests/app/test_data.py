"""The data's panels: dropping files, the audit, the loaders and augmentation."""

import pytest

from tests.app.driver import count_colours
from tests.support.datasets import write_classes
from workbench_core import open_run
from workbench_core.spec.experiment import user_code


@pytest.mark.slow
def test_two_dropped_folders_are_audited_benchmarked_and_trained_on(
    driver, window, workbench, panels, tmp_path
):
    first = write_classes(tmp_path / "one", {"<b>cat": 12, "dog": 2}, ".jpg")
    second = write_classes(tmp_path / "two", {"dog": 1, "狐": 4}, size=(50, 40))
    (second / "狐" / "0.png").write_text("no picture")
    driver.drop(window, first, second)
    driver.wait(lambda: panels["Audit"].chart.bars)
    bars = {bar.name: bar.figure for bar in panels["Audit"].chart.bars}
    assert bars == {"<b>cat": "12", "dog": "3", "狐": "3"}
    assert "0.png: not an image" in panels["Audit"].problems.toPlainText()
    assert "imbalanced" in panels["Audit"].warnings.text()
    workbench.navigation.show_panel("Loaders")
    driver.click(panels["Loaders"].button)
    driver.wait(panels["Loaders"].button.isEnabled)
    assert {"fast", "dataloader"} <= {bar.name for bar in panels["Loaders"].chart.bars}
    assert count_colours(panels["Loaders"].chart) > 3
    driver.press("train")
    assert open_run(driver.wait_for_the_end().path).status == "finished"
    assert "0.png" in window.banner.message.text()
    workbench.document.edit({"data.image_size": 20}, "")
    assert "changed since" in panels["Audit"].stale.text()


def test_use_my_data_starts_from_the_tasks_template_and_audits(driver, workbench, panels, tmp_path):
    table = tmp_path / "prices.csv"
    table.write_text("size,price\n" + "".join(f"{size},{2 * size}\n" for size in range(40)))

    def choose_the_table(dialog):
        dialog.task.setCurrentText("Regression")
        dialog.path.setText(str(table))
        dialog.accept()

    workbench.navigation.switch("Start")
    driver.will_fill(choose_the_table)
    driver.click(panels["Start"].my_data)
    experiment = workbench.document.experiment
    assert (experiment.name, experiment.task) == ("prices", "regression")
    driver.wait(lambda: "40 usable samples" in panels["Audit"].message.text())
    assert panels["Audit"].isVisible() and not workbench.document.history.isClean()


@pytest.mark.slow
def test_a_check_can_be_cancelled_and_the_service_comes_back(driver, workbench, panels):
    workbench.data_commands.check_data()
    driver.click(panels["Audit"].progress.cancel)
    driver.wait(panels["Audit"].button.isEnabled)
    assert (
        panels["Audit"].message.text() == "Cancelled." and not panels["Audit"].progress.isVisible()
    )
    driver.click(panels["Audit"].button)
    driver.wait(lambda: "250 usable samples" in panels["Audit"].message.text())


def test_the_augmentation_list_is_edited_with_a_live_grid(driver, workbench, panels):
    panel = panels["Augmentation"]
    workbench.navigation.show_panel("Augmentation")
    driver.wait(lambda: panel.grid.samples)
    assert all((views[0] == views[1]).all() for views in panel.grid.samples)
    add = {action.text(): action for action in panel.add.menu().actions()}
    for title in ("Normalise", "Shift", "Flip"):
        add[title].trigger()
    driver.type(panel.form.fields["data.augment.1.p"], "1")
    driver.click(panel.down)
    assert "can only be last" in panel.message.text()
    driver.click(panel.up)
    assert [each.op for each in workbench.document.experiment.data.augment] == [
        "flip",
        "shift",
        "normalise",
    ]
    panel.list.setCurrentRow(1)
    driver.click(panel.remove)
    driver.type(panel.form.fields["data.augment.1.mean"], "0.5")
    assert workbench.document.experiment.data.augment[1].arguments.mean == (0.5,)
    driver.wait(lambda: all((views[0][:, ::-1] == views[1]).all() for views in panel.grid.samples))
    assert panel.grid.samples and count_colours(panel.grid) > 200  # The images' grey levels.
    for _ in range(7):
        driver.press("undo")
    assert panel.list.count() == 0 and panel.form is None


@pytest.mark.slow
def test_a_python_file_runs_only_after_a_yes(driver, workbench, panels, tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    file = tmp_path / "mine.py"
    file.write_text(
        "open(__file__ + '.ran', 'w').close()\nRows = [([i, 1.0], i % 2) for i in range(9)]"
    )
    driver.will_answer("No")
    workbench.document.edit({"data.source": f"{file}:Rows", "model.source": "mlp"}, "")
    driver.wait(lambda: "trust" in panels["Data"].form.errors["data.source"].text())
    assert not (tmp_path / "mine.py.ran").exists()
    driver.will_answer("Yes")
    driver.press("train")
    assert driver.wait_for_the_end().status == "finished"


def test_the_data_panel_says_where_the_run_on_show_kept_its_data(driver, workbench, panels, fit):
    run = fit({"train.steps": 1, "train.device": "cpu", "data.on_device": "on"})
    workbench.runs.open(run.path)
    driver.wait(panels["Data"].placement.text)
    assert panels["Data"].placement.text() == (
        f"In {run.path.name}: data.on_device has no effect: the run is not on an NVIDIA GPU."
    )

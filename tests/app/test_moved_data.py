"""The window asks for a run's data if it is lost, and asks again if it was given other data."""

import shutil

import pytest

from tests.support.datasets import write_classes
from tests.support.runs import assert_same_run
from workbench_core import open_run


@pytest.fixture
def lost(fit, tmp_path):
    """A stopped run, the same run finished, and the far place that their data has moved to."""
    write_classes(tmp_path / "pets", {"cat": 10, "dog": 10})
    settings = {"data.source": tmp_path / "pets", "model.source": "mlp", "train.steps": 3}
    stopped, whole = fit(settings, stop_at=1), fit(settings)
    return stopped, whole, (tmp_path / "pets").rename(tmp_path / "animals")


@pytest.mark.slow
def test_resume_and_export_ask_for_lost_data_until_it_is_right(
    headless, prompts, qtbot, lost, tmp_path
):
    stopped, whole, place = lost
    wrong = shutil.copytree(place, tmp_path / "wrong")
    next(wrong.rglob("*.png")).unlink()

    def wait(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)

    headless.open_run(stopped.path)
    wait(lambda: headless.runs.can_resume)
    headless.resume()
    assert prompts.asked_for_data == [str(tmp_path / "pets")] and headless.runs.training is None
    prompts.data_place = wrong
    headless.resume()
    wait(lambda: "is not the data that this run trained on" in headless.notices.latest.text)
    prompts.data_place = place
    headless.exports.export("script", tmp_path / "train.py")
    wait(lambda: "Wrote" in headless.notices.latest.text)
    headless.resume()
    wait(lambda: headless.runs.shown.status == "finished")
    assert len(prompts.asked_for_data) == 3
    assert_same_run(open_run(stopped.path), whole)


@pytest.mark.slow
def test_evaluate_asks_for_lost_data_and_shows_its_samples(
    driver, workbench, panels, lost, monkeypatch
):
    _, whole, place = lost
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(place))
    workbench.open_run(whole.path)
    driver.wait_for_the_end()
    workbench.navigation.show_panel("Evaluation")
    panel = panels["Evaluation"]
    driver.will_fill(lambda box: next(b for b in box.buttons() if "folder" in b.text()).click())
    driver.click(panel.evaluate)
    driver.wait(lambda: panel.evaluation is not None)
    first = panel.evaluation.each[0]
    mistakes = panel.tabs.mistakes
    mistakes.matrix.clicked.emit(first.label, first.prediction)
    driver.wait(lambda: mistakes.grid.pictures)
    assert mistakes.grid.pictures[0].tip.startswith(str(place))

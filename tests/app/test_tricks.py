"""The trick panel, and what tricks show in the monitor."""

import shutil

import pytest

from tests.support.datasets import write_classes
from workbench_core.locations import resource
from workbench_core.spec.catalog.presets import PRESETS
from workbench_core.spec.catalog.tricks import TRICKS
from workbench_core.spec.experiment.user_code import trust


def listed_tricks(panel):
    return [name for name, toggle in panel.toggles.built.items() if toggle.isVisibleTo(panel)]


def test_search_presets_and_the_schedules_preview(driver, workbench, panels):
    panel = panels["Tricks"]
    driver.qtbot.keyClicks(panel.search, "plateau")
    assert listed_tricks(panel) == ["schedule"]
    panel.search.clear()
    next(action for action in panel.menu.actions() if action.text() == "Low memory").trigger()
    assert set(panel.listed["On"]) == set(PRESETS["Low memory"])
    toggle = panel.toggles["schedule"]
    assert toggle.form.fields["tricks.schedule.gamma"].isHidden()
    workbench.document.edit({"tricks.schedule.kind": "multi_step"}, "")
    assert not toggle.form.fields["tricks.schedule.gamma"].isHidden()
    assert sorted({round(value, 6) for value in toggle.preview.values}) == [0.01, 0.1, 1]


def test_unsupported_reasons_conflicts_and_code_are_shown_before_training(
    driver, workbench, panels
):
    toggles = panels["Tricks"].toggles
    workbench.document.edit({"tricks.overfit_batch": True, "tricks.freeze.layers": ["cnv1"]}, "")
    driver.wait(lambda: "Did you mean 'conv1'" in toggles["freeze"].reason.text())
    assert "needs an NVIDIA GPU" in toggles["tf32"].reason.text()
    assert "Not together with 'Overfit one batch'" in toggles["early_stopping"].reason.text()
    driver.tick(toggles["early_stopping"].box)
    assert "early_stopping" not in workbench.document.experiment.tricks
    driver.click(toggles["clipping"].about)
    assert "clip_grad_norm_(model.parameters(), 1.0)" in toggles["clipping"].code.toPlainText()

    tf32 = toggles["tf32"]
    workbench.document.edit({"tricks.tf32": "auto"}, "")
    assert tf32.reason.text().startswith("Automatic") and not tf32.box.isChecked()
    tf32.show_availability(tf32.availability.model_copy(update={"available": True, "reason": ""}))
    assert tf32.box.isChecked()
    tf32.box.click()
    assert workbench.document.table["tricks"]["tf32"] is False


@pytest.mark.slow
def test_own_tricks_become_toggles_and_follow_their_file(driver, panels, tmp_path):
    file = shutil.copy(resource("examples", "my_ideas.py"), tmp_path / "mine.py")
    driver.will_answer("Yes")
    panels["Tricks"].menu.add_file(file)
    driver.tick(panels["Tricks"].toggles["top_accuracy"].box)
    driver.type(
        panels["Tricks"].toggles["top_accuracy"].form.fields["tricks.top_accuracy.guesses"], "10"
    )
    driver.qtbot.wait(200)
    driver.press("train")
    driver.wait_for_the_end()
    assert "✓" in panels["Tricks"].toggles["top_accuracy"].evidence.text()
    panels["Curves"].score.setCurrentText("top_accuracy")
    panels["Curves"].score.activated.emit(1)
    assert panels["Curves"].plots["score"].line_data("val")[1].tolist() == [100, 100]
    assert panels["Tricks"].toggles["focal_loss"].entry.group == "Your own"
    file.write_text(file.read_text().replace("FocalLoss", "Renamed"))
    driver.wait(lambda: "renamed" in panels["Tricks"].toggles)
    assert panels["Tricks"].toggles["focal_loss"].entry is TRICKS.get("focal_loss")


@pytest.mark.slow
def test_two_ranks_train_pause_and_report_in_the_window(driver, small):
    tricks = {"ddp": True, "profiler": {"start": 1, "steps": 1}, "memory_summary": True}
    window = driver.open_window(small.with_values({"tricks": tricks}))
    driver.press("step")
    driver.wait(lambda: window.workbench.runs.shown.paused)
    assert driver.step == 1
    driver.press("pause")
    assert driver.wait_for_the_end().status == "finished"
    assert (
        "Rank 1" in window.panels["Memory"].caption.text()
        and "samples/s" in window.panels["Memory"].caption.text()
    )
    assert [row[0] for row in window.panels["Reports"].table.cells[1:]] == [
        "Weights",
        "Gradients",
        "Optimizer",
        "Activations",
    ]
    assert window.panels["Reports"].choice.count() == 2


@pytest.mark.slow
def test_out_of_memory_offers_remedies_that_change_the_forms(driver, small, tmp_path):
    file = tmp_path / "hog.py"
    file.write_text("class Hog:\n  def after_step(self, model, step): bytes(2**60)")
    trust([file])
    window = driver.open_window(small.with_values({"plugins": [file], "tricks.hog": True}))
    driver.press("train")
    driver.wait_for_the_end()
    assert window.banner.remedies.isVisible()
    window.banner.remedies.menu().actions()[1].trigger()
    assert window.workbench.document.experiment.train.batch_size == 16


def test_dropped_images_get_their_top_classes_and_the_run_is_exported(
    driver, window, workbench, panels, fit, tmp_path
):
    run = fit()
    workbench.runs.open(run.path)
    driver.wait_for_the_end()
    workbench.navigation.show_panel("Predict")
    driver.drop(panels["Predict"], write_classes(tmp_path / "new", {"a": 3}))
    driver.wait(lambda: len(panels["Predict"].grid.pictures) == 3)
    assert all(
        text.split("% ")[1] in run.classes for text, _ in panels["Predict"].grid.pictures[0].lines
    )
    workbench.exports.export("safetensors", tmp_path / "w.safetensors")
    driver.wait(lambda: "Wrote" in window.banner.message.text())
    assert (tmp_path / "w.safetensors").exists()


def test_a_cards_link_plays_its_lesson_and_leaves_the_experiment_alone(driver, workbench, panels):
    before = workbench.document.experiment
    toggle = panels["Tricks"].toggles["clipping"]
    toggle.about.setChecked(True)
    (link,) = toggle.card.links
    driver.qtbot.keyClick(link, " ")
    assert workbench.navigation.workspace == "Lesson"
    assert link.text() == f"Lesson: {panels['Lesson'].player.lesson.title}"
    assert workbench.document.experiment == before

"""Judging two commands in the window."""

import pytest
from PySide6.QtGui import QAction

from tests.support.judged_scripts import Project
from workbench_core.spec.experiment import user_code
from workbench_core.studies.judging.question import commands_question
from workbench_core.studies.saved.files import new_study, save_study


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def test_the_commands_of_a_saved_study_wait_for_trust(headless, prompts, project):
    question = commands_question(project.old, project.new, "accuracy", folder=project.folder)
    study = save_study(new_study(question))
    user_code.trusted.clear()
    headless.continue_study(study)
    headless.studies.add_seeds(study, 1)
    headless.studies.ask_again(study)
    assert len(prompts.asked_to_run) == 3 and project.new in prompts.asked_to_run[0]
    assert not headless.studies.busy and project.calls == []


@pytest.mark.slow
def test_two_commands_are_judged_from_the_form(driver, window, workbench, project):
    (entry,) = [each for each in window.findChildren(QAction) if "Judge two" in each.text()]
    entry.trigger()
    panel = window.panels["Verdicts"]
    form, result = panel.form.commands, panel.result
    assert form.isVisible()
    form.old.setText(project.old)
    form.new.setText(f"{project.new} --target 1 | tee log")
    form.folder.setText(str(project.folder))
    form.metric_name.setText("wobble")
    form.seeds.setValue(3)
    driver.click(form.submit)
    assert "Set 'Better' to higher or lower" in panel.problem.text()
    form.metric_name.setText("accuracy")
    driver.click(form.submit)
    assert "without a shell" in panel.problem.text() and "--target 1" in panel.problem.text()
    driver.check_screen("judge-form")

    form.new.setText(project.new)
    project.halt_at("new", 1)
    driver.click(form.submit)
    driver.wait(lambda: project.has_halted and "Finished 2 of 6" in panel.progress.text.text())
    assert not workbench.can_train and not form.isVisible()
    driver.check_screen("judge-progress")
    driver.click(panel.progress.cancel)
    driver.wait(lambda: not workbench.studies.busy)
    project.release()

    user_code.trusted.clear()
    driver.will_answer("Yes")
    driver.click(result.resume)
    driver.wait(lambda: result.headline.text() and not workbench.studies.busy)
    assert "accuracy is 20.0 points lower than with the old command" in result.headline.text()
    assert "cover seeds only" in result.notes.text() and project.new in result.commands.text()
    assert result.add_seeds.isVisible()
    assert not result.as_lesson.isVisible() and not result.moved_on.isVisible()
    driver.wait(lambda: result.figure.image)
    driver.check_screen("judge-result")

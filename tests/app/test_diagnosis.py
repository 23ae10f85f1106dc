"""The window says what went wrong in a run, points to the evidence, and tries the fix."""

import pytest

from app.panels.runs.run_table_model import cell_text
from workbench_core import open_run

RATE_OF_100 = {"train.lr": 100, "train.epochs": 10, "tricks.histograms": {"every": 10}}


def geometry_of(window):
    return [window.docks.by_title[title].size() for title in ("Model", "Curves", "Histograms")]


def show(driver, run):
    driver.workbench.open_run(run.path)
    driver.wait_for_the_end()
    driver.wait(lambda: driver.workbench.diagnosis.step == run.steps)


def banner_button(window, text):
    return next(button for button in window.banner.action_buttons if button.text() == text)


def test_a_rate_of_100_is_named_and_shown_and_the_nodes_do_not_blame_the_gradients(driver, fit):
    run = fit(RATE_OF_100)
    window = driver.open_window(run.experiment)
    driver.qtbot.wait(50)
    before = geometry_of(window)
    show(driver, run)
    assert window.status.text.text().startswith("⚠ Training diverged")
    assert window.banner.message.text() == "Training diverged. Lower the learning rate to 0.001."
    badges = {item.look.badge for item in window.panels["Model"].graph.nodes.values()}
    assert "100% dead" in badges and "gradient vanishes" not in badges

    driver.click(banner_button(window, "Show why"))
    cause, symptom, *_ = window.panels["Diagnosis"].cards
    assert not cause.visibleRegion().isEmpty()
    assert "learning rate of 100 is too high" in cause.message.text()
    curves = window.panels["Curves"]
    assert curves.evidence.metric == "train/loss" and curves.log_scale.isChecked()
    assert symptom.label.text() == "Symptom" and symptom.try_fix.isHidden()
    driver.click(symptom.links[0])
    layer = symptom.finding.evidence[0].layer
    assert [item.box.layer for item in window.panels["Model"].graph.selected_nodes()] == [layer]
    assert window.panels["Histograms"].layer.currentData() == layer
    assert geometry_of(window) == before

    driver.click(cause.edit)
    assert window.workbench.document.experiment.train.lr == 0.001

    healthy = fit()
    show(driver, healthy)
    assert window.workbench.diagnosis.problem is None
    assert window.status.text.text().startswith("Finished") and window.banner.isHidden()
    driver.wait(lambda: not curves.log_scale.isChecked())
    assert window.status.text.text().endswith(f"run '{window.workbench.shown_run.caption.title}'")
    assert window.panels["Diagnosis"].keep.isHidden()


@pytest.mark.slow
def test_the_change_of_a_branch_is_listed_and_can_be_kept(driver, fit):
    parent = fit({"train.lr": 100})
    window = driver.open_window(parent.experiment)
    workbench, panel = window.workbench, window.panels["Diagnosis"]
    show(driver, parent)
    driver.click(banner_button(window, "Try the fix"))
    driver.wait(lambda: not panel.keep.isHidden())
    driver.wait(window.panels["Curves"].log_scale.isChecked)
    listed = window.panels["All runs"]
    workbench.navigation.switch("Compare")
    driver.wait(lambda: "100 → 0.001" in [cell_text(run, "train.lr") for run in listed.runs])
    workbench.navigation.switch("Monitor")
    assert workbench.document.experiment == parent.experiment
    workbench.navigation.show_panel("Diagnosis")
    driver.click(panel.keep)
    assert workbench.document.experiment == parent.experiment.with_values({"train.lr": 0.001})
    workbench.document.history.undo()
    assert workbench.document.experiment == parent.experiment


@pytest.mark.slow
def test_a_fix_that_needs_new_runs_asks_for_a_verdict_on_the_runs_own_experiment(
    driver, fit, small
):
    run = fit({"tricks.init": {"scheme": "normal", "std": 3}, "model.source": "mlp"})
    window = driver.open_window(small)
    show(driver, run)
    driver.click(banner_button(window, "Try the fix"))
    question = window.workbench.studies.question
    window.workbench.studies.cancel()
    assert question.experiment == run.experiment
    assert question.tried == {"tricks.init.scheme": "kaiming_normal"}


@pytest.mark.slow
def test_trying_the_fix_stops_a_live_run_and_branches_from_before_the_trouble(driver, small):
    raised = [{"step": 21, "set": {"train.lr": 100}}]
    window = driver.open_window(small.with_values({"train.epochs": 100_000, "changes": raised}))
    workbench, panel = window.workbench, window.panels["Diagnosis"]
    driver.press("train")
    parent = workbench.runs.shown
    driver.wait(lambda: workbench.diagnosis.problem)
    assert parent.live and "stops this run" in panel.cards[0].method.text()
    workbench.navigation.show_panel("Diagnosis")
    driver.click(panel.cards[0].try_fix)
    driver.wait(lambda: workbench.runs.training not in (None, parent) and driver.step > 70)
    driver.press("stop")
    branch = driver.wait_for_the_end()
    driver.wait(lambda: workbench.diagnosis.step == branch.step)
    assert branch.contents.facts["parent"]["step"] == 21
    assert "diverged" not in [finding.kind for finding in workbench.diagnosis.findings]
    broken, mended = open_run(parent.path), open_run(branch.path)
    assert broken.status == "stopped"
    assert mended.metrics["val/accuracy"] > broken.metrics["val/accuracy"] + 0.3

"""Asking for verdicts, ablations, cross-validations and tunings through the window."""

import pytest
from PySide6.QtCore import Qt

from app.state import studies as studies_module
from tests.support.saved_studies import Gate, tiny_experiment, write_table
from tests.support.sweeps import runners
from tests.support.waiting import wait_for
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol import whole_runs
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies import timing
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.saved.files import list_studies
from workbench_core.studies.verdicts import speed


@pytest.fixture
def small(tmp_path):
    return tiny_experiment(tmp_path)


@pytest.fixture(autouse=True)
def short_timings(monkeypatch):
    monkeypatch.setattr(speed, "PAIRS", 2)
    monkeypatch.setattr(timing, "PASS_SECONDS", 0.01)


@pytest.fixture
def panel(workbench, panels):
    workbench.navigation.show_panel("Verdicts")
    return panels["Verdicts"]


def ask(driver, change, seeds=2, measure="quality"):
    form = driver.window.panels["Verdicts"].form
    form.seeds.setValue(seeds)
    form.measure.setCurrentIndex(form.measure.findData(measure))
    form.change.setText(change)
    driver.qtbot.keyClick(form.change, Qt.Key.Key_Return)


def finish(driver):
    """Wait for the study to end, and return it."""
    driver.wait(lambda: not driver.workbench.studies.busy)
    assert driver.workbench.studies.problem == ""
    return driver.workbench.saved_studies.shown


def test_each_control_reaches_the_question(driver, workbench, panels, panel, monkeypatch):
    questions = []

    def conduct(question, listener):
        questions.append(question)
        raise Cancelled("Cancelled.")

    def question_after(action, *arguments):
        action(*arguments)
        finish(driver)
        return questions.pop()

    def question_of(button):
        return question_after(driver.click, form.buttons[button])

    monkeypatch.setattr(studies_module, "conduct", conduct)
    form = panel.form
    assert not form.folds.isVisible() and not form.budget.isVisible()
    driver.click(form.options)
    driver.click(form.others)

    form.change.setText("mixup")
    question = question_of("Try it")
    assert (question.trick, question.settings) == ("mixup", VerdictSettings())
    form.change.setText("train.lr=0.1; train.optimizer=sgd")
    assert question_of("Try it").tried == {"train.lr": 0.1, "train.optimizer": "sgd"}
    for measure, chosen in (("quick", {"quick": True}), ("speed", {"only": "speed"})):
        form.measure.setCurrentIndex(form.measure.findData(measure))
        assert question_of("Ablate").settings == VerdictSettings(**chosen)
    quick, thorough = panels["Tricks"].toggles["ema"].helps.menu().actions()
    assert question_after(thorough.trigger).settings == VerdictSettings()

    form.measure.setCurrentIndex(form.measure.findData("quality"))
    form.seeds.setValue(3)
    driver.qtbot.keyClicks(form.target, "90%\r")
    driver.tick(form.equal_time)
    driver.tick(form.tune_rate)
    chosen = VerdictSettings(seeds=3, only="quality", target=0.9, equal="time", tune_rate=True)
    assert question_of("Try it").settings == question_after(thorough.trigger).settings == chosen
    assert form.options.text() == "Options: only quality, target 0.9, equal time, tuned rates"
    assert question_after(quick.trigger).settings == VerdictSettings(quick=True)
    form.order.setText("ema, mixup")
    question = question_of("Add the tricks one at a time")
    assert question.kind == "ablation"
    assert question.settings == chosen.changed(cumulative=True, order=("ema", "mixup"))

    form.target.clear()
    form.folds.setValue(4)
    assert question_of("Try it").settings == chosen.changed(target=None, folds=4, seeds=1)
    form.own_folds.setValue(3)
    form.repeats.setValue(2)
    question = question_of("Cross-validate")
    assert (question.kind, question.settings) == ("folds", VerdictSettings(folds=3, seeds=2))
    form.budget.setText("2GiB")
    question = question_of("Make it fit")
    assert (question.goal, question.budget) == ("memory", 2**31)
    assert question_of("Make it fast").goal == "speed"


def test_what_cannot_work_is_refused_in_the_forms_words(driver, workbench, panel):
    for change, complaint in (
        ("", "Type a change"),
        ("mixpu", "Did you mean 'mixup'?"),
        ("train.lr=fast", "must be a number"),
    ):
        ask(driver, change)
        assert complaint in panel.problem.text() and not workbench.studies.busy
    panel.form.tune_rate.setChecked(True)
    ask(driver, "mixup", measure="quick")
    assert panel.form.complaint.text().startswith("'Tune each rate' needs whole runs, and 'Quick'")
    assert not workbench.studies.busy and list_studies() == []


@pytest.mark.slow
def test_two_verdicts_are_kept_when_the_window_is_closed_and_opened(
    driver, window, workbench, panels, panel, small
):
    panels["Tricks"].toggles["set_to_none"].helps.menu().actions()[0].trigger()
    assert "Starting" in panels["Tricks"].toggles["set_to_none"].verdict.text()
    finish(driver)
    first_headline = panel.result.headline.text()
    ask(driver, "ema")
    finish(driver)
    answers = {name: each.verdict.text() for name, each in panels["Tricks"].toggles.items()}
    assert "peak memory" in answers["set_to_none"] and "accuracy" in answers["ema"]
    assert window.close()

    again = driver.open_window(small.with_values({"name": "Renamed"})).panels
    toggles = again["Tricks"].toggles
    driver.wait(lambda: again["Saved studies"].list.count() == 2)
    assert {name: each.verdict.text() for name, each in toggles.items()} == answers
    driver.click(toggles["set_to_none"].verdict)
    assert again["Verdicts"].isVisible()
    assert again["Verdicts"].result.headline.text() == first_headline


@pytest.mark.slow
def test_while_the_queue_trains_quality_goes_ahead_and_timing_waits(
    driver, workbench, panels, panel
):
    workbench.document.edit({"train.steps": 1_000_000}, "")
    panels["Queue"].new_sweep()
    driver.click(panels["Queue"].dialog.submit)
    driver.wait(lambda: any(row.steps for row in workbench.queue.rows))
    try:
        workbench.document.edit({"train.steps": "auto"}, "")
        ask(driver, "ema", measure="all")
        driver.wait(lambda: "to end, to take timings" in panel.progress.text.text())
        (row,) = workbench.saved_studies.shown.rows
        assert len(row.quality.new) == 2 and row.speed.estimate is None
        assert panel.result.headline.text().startswith("With ema") and workbench.can_train
    finally:
        workbench.queue.cancel([row.id for row in workbench.queue.rows])
        wait_for(lambda: not runners(JobFolder()), 30)
    (timed,) = finish(driver).rows
    assert timed.speed.estimate and timed.quality == row.quality


@pytest.mark.slow
def test_a_long_study_waits_for_a_yes_and_then_takes_more_seeds(
    driver, workbench, panels, panel, monkeypatch
):
    monkeypatch.setattr(whole_runs, "_LONG_SECONDS", 0)
    ask(driver, "train.lr=0.01")
    driver.wait(panel.decline.isVisible)
    assert "4 whole runs" in panel.cost.text() and "on disk" in panel.cost.text()
    assert workbench.can_train and workbench.saved_studies.shown.run_files() == []
    workbench.studies.make_it_fast()
    assert panel.problem.text().startswith("One study runs at a time")
    driver.click(panel.decline)
    driver.wait(lambda: not workbench.studies.busy and not workbench.saved_studies.studies)

    ask(driver, "train.lr=0.01")
    driver.wait(panel.approve.isVisible)
    driver.click(panel.approve)
    first = finish(driver)
    monkeypatch.setattr(whole_runs, "_LONG_SECONDS", 600)
    panel.result.more_seeds.setValue(1)
    driver.click(panel.result.add_seeds)
    second = finish(driver)
    assert second.id == first.id and second.looks == [2, 3]
    assert second.rows[0].quality.new[:2] == first.rows[0].quality.new

    table = panels["All runs"]
    driver.click(panels["Saved studies"].open_runs)
    driver.wait(lambda: len(table.runs) == 6)
    assert table.isVisible() and "train.lr=0.01" in table.study.text()
    driver.click(table.all_runs)
    driver.wait(lambda: not table.runs)


@pytest.mark.slow
def test_an_ablations_rows_appear_as_they_finish_and_outlast_the_window(
    driver, window, workbench, panel, small, tmp_path
):
    gate = Gate(tmp_path, small.with_values({"tricks.label_smoothing": True}))
    workbench.document.replace(gate.experiment.with_values({"tricks.ema": True}), None)
    panel.form.seeds.setValue(2)
    panel.form.measure.setCurrentIndex(panel.form.measure.findData("quality"))
    gate.close(run_number=5)  # The first row takes four runs.
    driver.click(panel.form.buttons["Ablate"])
    driver.wait(lambda: gate.is_reached and panel.result.headline.text())
    assert "1 of 3 tricks" in panel.result.headline.text()
    assert workbench.can_train and panel.progress.isVisible()
    driver.click(panel.progress.cancel)
    gate.open()
    assert finish(driver).status == "stopped" and "was stopped" in panel.result.status.text()

    gate.close(run_number=6)
    driver.click(panel.result.resume)
    driver.wait(lambda: gate.is_reached)
    workbench.closing.connect(gate.open)
    assert window.close()
    (stopped,) = list_studies()
    assert stopped.status == "stopped" and len(stopped.rows) == 1

    again = driver.open_window(small)
    again.workbench.navigation.switch("Studies")
    studies = again.panels["Saved studies"]
    driver.wait(studies.list.count)
    studies.list.setCurrentRow(0)
    assert "stopped" in studies.list.item(0).text()
    driver.click(studies.resume)
    study = finish(driver)
    assert study.status == "finished" and len(study.rows) == 3
    assert study.rows[0].quality == stopped.rows[0].quality


@pytest.mark.slow
def test_a_cross_validation_is_measured_again_once_its_data_has_changed(
    driver, workbench, panel, tmp_path
):
    workbench.studies.cross_validate(folds=2, repeats=1)
    first = finish(driver)
    assert len(panel.result.table.cells) == 3 and panel.result.add_seeds.text() == "Add repeats"
    driver.wait(lambda: panel.result.figure.image)

    write_table(tmp_path / "table.csv", rows=130)
    workbench.saved_studies.show(first.id)
    driver.wait(panel.result.ask_again.isVisible)
    assert "data" in panel.result.moved_on.text()
    driver.click(panel.result.ask_again)
    second = finish(driver)
    assert (first.cross_validation.samples, second.cross_validation.samples) == (120, 130)
    assert len(list_studies()) == 2

"""The tuner, rewinding, the queue and the run table, through the window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from tests.app.figure_saving import open_dialog, save_as
from tests.support.runs import assert_same_run
from tests.support.sweeps import runners
from tests.support.waiting import wait_for
from workbench_core import open_run
from workbench_core.studies.jobs import JobFolder


@pytest.mark.slow
def test_the_tuners_proposal_is_applied_as_one_edit(driver, workbench, panels):
    panel = panels["Verdicts"]
    workbench.navigation.show_panel("Verdicts")
    workbench.document.edit({"train.batch_size": 128}, "")
    driver.click(panel.form.others)
    driver.click(panel.form.buttons["Make it fit"])
    driver.wait(panel.result.apply.isVisible)
    driver.click(panel.result.apply)
    experiment = workbench.document.experiment
    assert experiment.train.batch_size * experiment.tricks["accumulation"].steps == 128


@pytest.mark.slow
def test_the_slider_rewinds_every_view_and_a_branch_is_drawn_against_its_parent(
    driver, window, workbench, panels, fit, tmp_path
):
    parent, timeline = fit({"tricks.histograms.every": 4}), window.timeline
    workbench.runs.open(parent.path)
    driver.wait_for_the_end()
    timeline.slider.setValue(9)
    driver.wait(lambda: workbench.redraws.idle)
    assert panels["Curves"].plots["loss"].line_data("raw train")[0][-1] == 9
    assert (
        len(panels["Histograms"].outputs.ridges["activations"].shapes) == 3
        and panels["Batch"].caption.text() == "Step 1"
    )
    driver.press("branch")
    driver.type(timeline.dialog.form.fields["train.lr"], "0.01", enter=False)
    driver.click(timeline.dialog.train)
    driver.wait(
        lambda: (
            workbench.runs.shown.path != parent.path and workbench.runs.shown.status == "finished"
        )
    )
    rates = open_run(driver.wait_for_the_end().path).curve("train/lr")[1]
    assert rates.tolist() == [0.001] * 9 + [0.01] * 5
    assert panels["Curves"].plots["lr"].line_data("parent")[1].tolist() == [0.001] * 14
    assert panels["Curves"].plots["lr"].markers == {"branch at 9": 9}
    open_dialog(panels["Curves"].plots["loss"])
    save_as(driver, tmp_path / "loss.svg")
    drawn = (tmp_path / "loss.svg").read_text()
    assert "<image" not in drawn and "parent" in drawn


@pytest.mark.slow
def test_a_rate_typed_while_paused_is_recorded(driver, window, workbench, fit):
    driver.press("step")
    driver.wait(lambda: workbench.runs.shown.paused)
    driver.press("rate")
    window.timeline.dialog.setTextValue("2e-3")
    window.timeline.dialog.accept()
    driver.wait(lambda: workbench.runs.shown.experiment.changes and workbench.runs.shown.paused)
    driver.press("pause")
    run = open_run(driver.wait_for_the_end().path)
    assert run.curve("train/lr")[1].tolist() == [0.001] + [0.002] * 13
    assert_same_run(fit(base=run.experiment), run)


@pytest.mark.slow
def test_runs_are_searched_labelled_compared_evaluated_and_trashed(
    driver, workbench, panels, fit, home, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    (home / "runs").mkdir(parents=True, exist_ok=True)
    for name, rate in (("slow", 1e-5), ("<b>quick</b>", 0.01)):
        fit({"name": name, "train.lr": rate}).path.rename(home / "runs" / f"{rate}.h5")
    workbench.navigation.switch("Compare")
    table, overlay, evaluation = panels["All runs"], panels["Overlay"], panels["Evaluation"]
    driver.wait(lambda: len(table.runs) == 2)
    table.view.horizontalHeader().setSortIndicator(1, Qt.SortOrder.AscendingOrder)
    table.view.selectAll()
    driver.wait(lambda: [line.name for line in overlay.lines] == ["slow", "<b>quick</b>"])
    assert overlay.differences.cells[0] == ["Run", "val/accuracy", "train.lr"]
    table.view.selectRow(1)
    actions = {action.text(): action for action in table.menu.actions()}
    actions["Edit the tags"].trigger()
    driver.qtbot.keyClicks(table.view.focusWidget(), "paper, best\r")
    driver.wait(lambda: table.runs[1].tags == ["paper", "best"])
    driver.qtbot.keyClicks(table.search, "paper")
    assert [run.name for run in table.runs] == ["<b>quick</b>"]
    driver.wait_for_the_end()
    driver.click(evaluation.evaluate)
    mistakes = evaluation.tabs.mistakes
    driver.wait(lambda: mistakes.grid.pictures)
    label = int(mistakes.matrix.counts.diagonal().argmax())
    driver.qtbot.mouseClick(
        mistakes.matrix,
        Qt.MouseButton.LeftButton,
        pos=mistakes.matrix.cell(label, label).center().toPoint(),
    )
    driver.wait(lambda: mistakes.grid.pictures)
    assert mistakes.grid.pictures[0].lines[1][0].startswith("✓")
    assert len(mistakes.grid.pictures) == mistakes.matrix.counts[label, label]
    actions["Move to the trash"].trigger()
    assert [path.name for path in (home / "runs").iterdir()] == ["1e-05.h5"] and list(
        home.rglob("0.01.h5")
    )


@pytest.mark.slow
def test_a_queued_run_is_trained_listed_and_cleared(driver, workbench, panels):
    workbench.document.edit({"train.steps": 2}, "")
    panel = panels["Queue"]
    panel.new_sweep()
    driver.click(panel.dialog.submit)
    driver.wait(lambda: [row[1:3] for row in panel.table.cells[1:]] == [["finished", 2]])
    driver.wait(lambda: [run.steps for run in panels["All runs"].runs] == [2])
    wait_for(lambda: not runners(JobFolder()), 30)
    workbench.queue.clear_ended()
    driver.wait(lambda: panel.table.rowCount() == 0)


@pytest.mark.slow
def test_a_sweep_goes_on_without_the_window_and_the_next_one_attaches(driver, small):
    window, folder = driver.open_window(small.with_values({"train.steps": 1500})), JobFolder()
    window.panels["Queue"].new_sweep()
    dialog = window.panels["Queue"].dialog
    dialog.grid.setPlainText("train.lr=0.01,slow")
    driver.click(dialog.submit)
    assert "must be a number" in dialog.complaint.text()
    dialog.grid.setPlainText("train.lr=0.01,0.001")
    dialog.confirming_seeds.setValue(0)
    driver.click(dialog.submit)
    driver.wait(lambda: any(row.steps for row in window.workbench.queue.rows))
    assert window.close()
    QApplication.processEvents()
    again = driver.open_window()
    driver.wait(lambda: again.workbench.runs.controlled is not None)
    driver.press("stop")
    driver.wait(
        lambda: [row.state for row in again.workbench.queue.rows] == ["stopped", "finished"]
    )
    wait_for(lambda: not runners(folder), 30)

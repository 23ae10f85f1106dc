"""The Sweep panel."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.app.driver import LEFT
from tests.app.figure_saving import open_dialog, save_as
from tests.support.sweeps import finish, plan_of, runners
from tests.support.waiting import wait_for
from workbench_core.studies import queue
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.saved.files import new_study, save_study
from workbench_core.studies.saved.question import Question
from workbench_core.studies.sweeps.planning import plan_sweep


def save_simulated_sweep(experiment, plan):
    """A rate of 0.01 is best, AdamW adds a little, and a rate of 1 fails."""
    random = np.random.default_rng(0)

    def score(values):
        if values["train.lr"] == 1:
            return None
        accuracy = 0.5 + 0.35 * math.exp(-((2 + math.log10(values["train.lr"])) ** 2))
        return random.random(1000) < accuracy + 0.06 * (values["train.optimizer"] == "adamw")

    study = new_study(Question(kind="sweep", experiment=experiment, sweep=plan))
    save_study(study.model_copy(update={"status": "unconfirmed"}))
    for job in finish(plan_sweep(experiment, plan, study.id), score):
        JobFolder().save(replace(job, devices=["cpu"]))
    return study


@pytest.mark.slow
def test_a_sweep_is_explained_and_its_dots_and_lines_select_their_runs(
    driver, workbench, panels, small, tmp_path
):
    grid = ["train.lr=1e-4,0.001,0.01,0.1,1", "train.optimizer=sgd,adamw", "tricks.ema=false,true"]
    study = save_simulated_sweep(small, plan_of(grid, seeds=3))
    queue.clear(JobFolder())
    panel = panels["Sweep"]
    workbench.navigation.sweep_requested.emit(study.id)
    driver.wait(lambda: panel.table.rowCount() == 20 and panel.isVisible())
    assert "unconfirmed, is train.lr=0.01, train.optimizer=adamw" in panel.result.text()
    assert panel.confirm.isVisible() and "12 runs failed" in panel.caveats.text()
    assert [bar.name for bar in panel.importances.bars[:2]] == ["train.lr", "train.optimizer"]

    requested = []
    workbench.library.selection_requested.connect(requested.append)
    shown = workbench.sweeps.shown
    charts = shown.charts
    best = charts.marks[-1]
    dot = panel.scores.point_of(charts, 2, best, best.mean)
    driver.qtbot.mouseClick(panel.scores, LEFT, pos=dot.toPoint())
    assert requested[-1] == shown.explanation.winner.runs and panel.parallel.selected == {0}
    driver.check_screen("sweep")
    start, end = panel.parallel.line_of(charts, charts.marks[0])[:2]
    driver.qtbot.mouseClick(panel.parallel, LEFT, pos=((start + end) / 2).toPoint())
    (row,) = panel.scores.selected
    assert panel.table.cells[row + 1][-1] == "3 failed" and len(requested[-1]) == 3

    driver.click(panel.apply)
    assert workbench.document.experiment == small.with_values(shown.explanation.winner.values)
    driver.click(panel.save)
    save_as(driver, tmp_path / "sweep.svg")
    for chart in (panel.scores, panel.parallel):
        open_dialog(chart)
        save_as(driver, tmp_path / f"{chart.accessibleName()}.svg")


@pytest.mark.slow
def test_the_window_confirms_the_winner_when_the_last_job_ends(driver, workbench, panels):
    workbench.document.edit({"model.source": "mlp", "train.threads": 1}, "")
    workbench.navigation.show_panel("Queue")
    jobs, panel = panels["Queue"], panels["Sweep"]
    jobs.new_sweep()
    jobs.dialog.grid.setPlainText("train.lr=1e-7,0.002")
    jobs.dialog.confirming_seeds.setValue(2)
    driver.click(jobs.dialog.submit)
    driver.wait(jobs.explain.isEnabled)
    driver.click(jobs.explain)
    driver.wait(lambda: "on 2 new seeds and" in panel.result.text())
    assert panel.isVisible() and panel.result.text().startswith("The winner is train.lr=0.002.")
    assert not panel.confirm.isVisible() and len(workbench.queue.rows) == 2
    driver.check_screen("sweep-confirmed")

    panel.table.selectRow(0)
    driver.click(panel.compare)
    (selected,) = panels["All runs"].selected_runs
    assert selected.settings["train.lr"] == 0.002
    driver.wait(lambda: len(panels["Overlay"].lines) == 1 and panels["Overlay"].isVisible())
    driver.check_screen("sweep-runs")
    wait_for(lambda: not runners(JobFolder()), 30)

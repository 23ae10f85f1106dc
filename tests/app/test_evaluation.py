"""The Evaluation panel: each score with its interval, the curves and the worst samples."""

import numpy as np
import pytest
from PySide6.QtCore import Qt

from app.panels.runs.class_curves import ClassCurvesView
from app.widgets.theme import DARK
from tests.support.tasks import tiny
from workbench_core.studies.evaluation.curves import classifier_curves


def evaluate(driver, run):
    workbench, panel = driver.workbench, driver.window.panels["Evaluation"]
    workbench.open_run(run.path)
    driver.wait(lambda: panel.evaluation is None)
    driver.wait_for_the_end()
    workbench.navigation.show_panel("Evaluation")
    assert panel.placeholder.isVisible() and not panel.tabs.isVisible()
    driver.click(panel.evaluate)
    driver.wait(lambda: panel.evaluation)
    return [panel.tabs.tabText(index) for index in range(panel.tabs.count())]


@pytest.mark.slow
def test_each_task_gets_its_scores_with_their_intervals_and_its_worst_samples(
    driver, panels, fit, task_data
):
    panel = panels["Evaluation"]
    tabs = panel.tabs
    assert "no run on show" in panel.summary.text()
    run = fit({"tricks.best_weights": True})
    assert evaluate(driver, run) == ["Mistakes", "By class", "Curves"]
    assert f"({panel.evaluation.intervals['accuracy'].low:.2%} to " in panel.summary.text()
    assert "data.hold_back" in panel.notes.text() and "not the choice of seed" in panel.notes.text()
    first = tabs.mistakes.grid.pictures[0]
    assert first.name == panel.evaluation.worst[0].path
    assert (first.origin.run, first.origin.index) == (run.path, panel.evaluation.pictures[0].sample)
    driver.check_screen("evaluation-mistakes")
    tabs.setCurrentWidget(tabs.classes)
    recall = panel.evaluation.classes[0].intervals["recall"]
    assert f"{recall.low:.3f} to {recall.high:.3f}" in tabs.classes.item(0, 2).text()
    assert dict(zip(*tabs.classes.cells[:2], strict=True))["Recall high"] == recall.high
    assert not tabs.classes.horizontalScrollBar().isVisible()

    titles = evaluate(driver, fit(base=tiny("regression", task_data)))
    assert titles == ["Worst samples", "By target", "Predicted against true", "All scores"]
    assert {row[0] for row in tabs.metrics.cells[1:]} == {"R²", "Loss", "MAE"}
    assert all(low < value < high for _, value, low, high in tabs.metrics.cells[1:])
    assert tabs.worst.table.item(0, 3).text() == panel.evaluation.worst[0].truth
    assert "data.hold_back" not in panel.notes.text()

    evaluate(driver, fit(base=tiny("segmentation", task_data)))
    tabs.setCurrentWidget(tabs.worst)
    tabs.worst.table.selectRow(1)
    truth, prediction = tabs.worst.grid.pictures
    found = panel.evaluation.pictures[1]
    assert np.array_equal(truth.marks[0].mask, found.truth.mask.to_array())
    assert np.array_equal(prediction.marks[0].mask, found.prediction.mask.to_array())
    assert "Background" in tabs.worst.legend.text()
    driver.check_screen("evaluation-masks")

    driver.click(panel.test)
    driver.wait(lambda: "no test split" in panel.summary.text())
    assert not tabs.isVisible() and not panel.progress.isVisible()


def test_the_table_below_the_curves_chooses_which_are_drawn(qtbot):
    rng = np.random.default_rng(0)
    names = [f"class {number}" for number in range(20)]
    labels = np.arange(190) % 19  # The last class never occurs.
    curves = classifier_curves(names, labels, rng.dirichlet(np.ones(20), 190))
    view = ClassCurvesView()
    qtbot.addWidget(view)
    view.set_theme(DARK)
    view.show_curves(curves, "")

    def drawn():
        lines = view.plots["roc"].getPlotItem().listDataItems()
        return {line.name(): line.opts["pen"] for line in lines if line.name()}

    weakest = sorted(curves.classes[:19], key=lambda each: each.ap)[:6]
    assert set(drawn()) == {"All classes", *(each.name for each in weakest)}
    x, y = view.plots["roc"].line_data(weakest[0].name)
    assert (list(x), list(y)) == (
        weakest[0].roc.false_positive_rate,
        weakest[0].roc.true_positive_rate,
    )
    assert view.legend.item(20, 1).text() == "undefined"

    view.legend.item(0, 0).setCheckState(Qt.CheckState.Unchecked)
    for row in range(20, 0, -1):
        view.legend.item(row, 0).setCheckState(Qt.CheckState.Checked)
    ticked = [view.legend.item(row, 0) for row in range(21)]
    ticked = {item.text() for item in ticked if item.checkState() == Qt.CheckState.Checked}
    assert set(drawn()) == ticked and len(ticked) == 12
    assert len({(pen.color().name(), pen.style()) for pen in drawn().values()}) == 12

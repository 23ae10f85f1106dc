"""The Evaluation panel shows each score with its interval."""

import pytest

from tests.support.tasks import tiny


@pytest.mark.slow
def test_scores_are_shown_with_their_intervals_and_saved_as_numbers(
    driver, workbench, panels, fit, task_data
):
    panel = panels["Evaluation"]
    workbench.open_run(fit({"tricks.best_weights": True}).path)
    driver.wait_for_the_end()
    workbench.navigation.switch("Inspect")
    workbench.navigation.raise_panel("Evaluation")
    driver.click(panel.evaluate)
    driver.wait(lambda: panel.grid.pictures)
    assert f"({panel.evaluation.intervals['accuracy'].low:.2%} to " in panel.summary.text()
    assert "data.hold_back" in panel.notes.text() and "not the choice of seed" in panel.notes.text()
    driver.check_screen("evaluation-mistakes")
    panel.tabs.setCurrentWidget(panel.classes)
    recall = panel.evaluation.classes[0].intervals["recall"]
    assert f"{recall.low:.3f} to {recall.high:.3f}" in panel.classes.item(0, 2).text()
    assert dict(zip(*panel.classes.cells[:2], strict=True))["Recall high"] == recall.high
    driver.check_screen("evaluation-classes")
    assert not panel.classes.horizontalScrollBar().isVisible()

    workbench.open_run(fit(base=tiny("regression", task_data)).path)
    driver.wait(lambda: not panel.notes.isVisible())
    driver.wait_for_the_end()
    workbench.navigation.switch("Inspect")
    driver.click(panel.evaluate)
    driver.wait(panel.metrics.isVisible)
    assert {row[0] for row in panel.metrics.cells[1:]} == {"R²", "Loss", "MAE"}
    assert all(low < value < high for _, value, low, high in panel.metrics.cells[1:])
    assert not panel.matrix.isVisible() and "data.hold_back" not in panel.notes.text()
    driver.check_screen("evaluation-metrics")

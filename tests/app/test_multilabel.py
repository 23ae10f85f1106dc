"""A multi-label run in the window: its batch, its scores on each label and its predictions."""

import pytest

from tests.support.tasks import tiny


@pytest.mark.slow
def test_the_window_shows_tags_and_each_labels_scores(driver, workbench, panels, fit, task_data):
    run = fit({"train.steps": 30}, tiny("multilabel", task_data))
    workbench.open_run(run.path)
    driver.wait_for_the_end()
    workbench.navigation.switch("Monitor")
    workbench.navigation.raise_panel("Batch")
    batch = panels["Batch"]
    driver.wait(lambda: batch.isVisible() and batch.grid.pictures)
    for picture in batch.grid.pictures:
        (true, _), (predicted, colour) = picture.lines
        assert colour == (batch.theme.good if predicted[2:] == true else batch.theme.error)
    driver.check_screen("multilabel-batch")

    workbench.navigation.switch("Inspect")
    workbench.navigation.raise_panel("Evaluation")
    panel = panels["Evaluation"]
    driver.click(panel.evaluate)
    driver.wait(panel.tabs.isVisible)
    assert f"mAP {run.metrics['val/map']:.4g} (" in panel.summary.text()
    assert [row[0] for row in panel.tabs.classes.cells[1:]] == run.classes
    assert {"AP", "AP low", "F1", "F1 high"} <= set(panel.tabs.classes.cells[0])
    overall, *weakest_first = [row[0] for row in panel.tabs.curves.legend.cells[1:]]
    assert overall == "All labels" and sorted(weakest_first) == sorted(run.classes)
    assert panel.evaluation.worst[0].truth in panel.tabs.worst.words.text()
    driver.check_screen("multilabel-evaluation")

    workbench.navigation.raise_panel("Predict")
    panel = panels["Predict"]
    panel.predict([str(task_data / "tags" / "images")])
    driver.wait(lambda: panel.grid.pictures)
    tags, likeliest = (text for text, _ in panel.grid.pictures[0].lines)
    assert set(tags.split(", ")) <= {*run.classes, "no tags"} and likeliest.count("%") == 5
    driver.check_screen("multilabel-predictions")

"""What the monitor shows of each task's run."""

import pytest

from app.panels.monitor.curves import CurvesView
from app.panels.monitor.images import ImagesView
from app.panels.monitor.writing import WritingView
from tests.app.driver import count_colours
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core.spec.catalog.tasks import TASKS

EXPENSIVE_TASKS = ("detection", "instances")


def in_its_tier(task):
    return pytest.param(task, marks=pytest.mark.slow) if task in EXPENSIVE_TASKS else task


@pytest.mark.slow
@pytest.mark.parametrize("task", [in_its_tier(task) for task in OTHER_TASKS])
def test_the_monitor_shows_each_tasks_metric_and_samples(task, driver, headless, fit, task_data):
    run = fit(base=tiny(task, task_data, {"train.steps": 2}))
    curves = CurvesView(headless)
    batch = ImagesView(headless)
    writing = WritingView(headless)
    for view in (curves, batch, writing):
        driver.qtbot.addWidget(view)
        view.resize(600, 400)
        view.show()
    headless.runs.open(run.path)
    driver.wait(lambda: not headless.runs.shown.live and headless.redraws.idle)
    main = TASKS.get(task).main_metric
    _, scores = curves.plots["loss" if main == "val/loss" else "score"].line_data("val")
    percent = 100 if main == "val/accuracy" else 1
    assert scores[-1] == pytest.approx(percent * run.metrics[main])
    assert batch.shows_data != writing.shows_data
    if writing.shows_data:
        samples = writing.newest
    else:
        (samples,) = batch.other_pages.values() or [batch.grid]
    assert samples.isVisible() and count_colours(samples) > 10

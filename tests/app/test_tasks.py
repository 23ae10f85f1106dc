import pytest

from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core.spec.catalog.tasks import TASKS

DEAR = ("detection", "instances")


@pytest.mark.parametrize(
    "task", [pytest.param(t, marks=[pytest.mark.slow] * (t in DEAR)) for t in OTHER_TASKS]
)
def test_the_monitor_shows_each_tasks_metric_and_samples(task, driver, window, fit, task_data):
    run = fit(base=tiny(task, task_data, {"train.steps": 2}))
    window.runs.open(run.path)
    driver.wait_for_the_end()
    shown = window.curves.plots["accuracy"].line_data("val")[1][-1]
    assert shown == run.metrics[TASKS.get(task).main_metric]
    assert window.images.grid.pictures or window.images.others
    assert not window.grab().isNull()

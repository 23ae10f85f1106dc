"""The settings that the user's own data starts from."""

import pytest

from app.state.own_data import experiment_on, values_for_task
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment.files import load_template


@pytest.mark.parametrize("task", [name for name in TASKS.names() if name != "classification"])
def test_a_switch_of_task_trains_as_a_new_experiment_of_that_task_would(task, tmp_path):
    starter = load_template("starter").with_values({"data.source": tmp_path, "train.threads": 3})
    switched = starter.with_values(values_for_task(starter, task))
    new = experiment_on([str(tmp_path)], task).with_values({"train.threads": 3})
    for part in ("task", "task_options", "models", "train"):
        assert getattr(switched, part) == getattr(new, part)
    assert (switched.data.source, switched.data.image_size) == (str(tmp_path), new.data.image_size)


@pytest.mark.slow
def test_a_drop_on_the_start_page_begins_an_experiment_for_small_data(headless, tmp_path):
    headless.navigation.switch("Start")
    headless.data_commands.take_dropped([tmp_path / "pets"])
    experiment = headless.document.experiment
    assert (experiment.name, experiment.train.batch_size) == ("pets", 32)


@pytest.mark.slow
def test_other_data_is_not_read_with_the_corrections_of_the_last(headless, tmp_path):
    document = headless.document
    document.edit({"data.pixel_range": [0, 4095], "data.image_size": 20}, "")
    headless.data_commands.take_dropped([tmp_path / "pets"])
    assert (document.experiment.data.pixel_range, document.experiment.data.image_size) == (
        "auto",
        20,
    )
    assert "data.pixel_range" in headless.notices.latest.text
    document.history.undo()
    assert document.experiment.data.pixel_range == (0, 4095)
    assert document.experiment.data.source == str(tmp_path / "pets")

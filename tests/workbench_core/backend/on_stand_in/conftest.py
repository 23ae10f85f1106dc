"""Fixtures that train on the stand-in GPU."""

import pytest

from tests.support.runs import WITH_DROPOUT, assert_same_run
from tests.support.tasks import tiny
from workbench_core import open_run
from workbench_core.backend.engine.session import Session

SHORT_RUN = {"train.device": "cuda", "train.steps": 4, "train.batch_size": 4, "train.threads": 1}


@pytest.fixture
def experiment_for(small, task_data):
    """A task's tiny experiment without tricks. The classifier's dropout draws on the device."""

    def experiment_for(task):
        if task == "classification":
            return small.with_values({"model.nodes": WITH_DROPOUT})
        return tiny(task, task_data)

    return experiment_for


@pytest.fixture
def train(stand_in_gpu, fit, experiment_for):
    """Trains for four steps, and returns the run and the cost of a step.

    With `resume`, it also checks that a run which was stopped half-way ends with the same bits.
    """

    def train(settings=None, base=None, resume=False):
        settings = SHORT_RUN | (settings or {})
        base = base or experiment_for("classification")
        run = fit(settings, base)
        assert run.status == "finished"
        cost = stand_in_gpu.step_cost()
        if resume:
            stopped = fit(settings, base, stop_at=2)
            Session(stopped.path).resume()
            assert_same_run(open_run(stopped.path), run)
        return run, cost

    return train

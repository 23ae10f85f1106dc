"""Each test here runs on a GPU, and has a rehearsal that runs the same body on the stand-in.

`benchmarks/gpu_report.py` runs the former, or with `--device cpu` the latter.
"""

import pytest
import torch

from tests.support.tasks import tiny
from workbench_core.backend.engine.loop import Loop

REHEARSAL = [pytest.mark.rehearsal, pytest.mark.exhaustive]
_ORDINARY_STEPS = (3, 4, 5)
"""No probe, preview or validation falls on these steps of the `small` experiment."""


@pytest.fixture(
    params=[pytest.param("cuda", marks=pytest.mark.gpu), pytest.param("stand-in", marks=REHEARSAL)]
)
def device(request):
    if request.param == "stand-in":
        request.getfixturevalue("stand_in_gpu")
    return "cuda"


@pytest.fixture
def task_experiment(small, task_data):
    """Returns a task's experiment of five steps, with no tricks."""

    def task_experiment(task):
        if task == "classification":
            return small.with_values({"train.steps": 5, "train.batch_size": 64})
        return tiny(task, task_data)

    return task_experiment


@pytest.fixture
def strict_steps(device, monkeypatch):
    """Makes a host wait an error in ordinary steps, fetching included. Lists the steps so taken."""
    advance = Loop._advance
    taken = []

    def advance_strictly(loop, *arguments):
        step = loop._position.step + 1
        if step in _ORDINARY_STEPS:
            taken.append(step)
            torch.cuda.set_sync_debug_mode("error")
        try:
            advance(loop, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Loop, "_advance", advance_strictly)
    return taken

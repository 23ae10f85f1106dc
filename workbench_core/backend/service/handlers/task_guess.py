"""Answers which other task an experiment's data looks like."""

from pathlib import Path

from workbench_core.backend.data.task_guess import other_task
from workbench_core.backend.service.registry import handles
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.reading import TaskGuessRequest


@handles(TaskGuessRequest)
def guess_task(request: TaskGuessRequest, progress: Progress) -> str | None:
    data = request.experiment.data
    return other_task(Path(data.sources[0]), data, request.experiment.task, progress)

"""Answers one of the service's questions in this process, with progress and Ctrl-C."""

from typing import Any

from workbench_core.cli.progress import ProgressDisplay
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment.experiment import Experiment


def ask_here(question: str, experiment: Experiment, **details: Any) -> Any:
    try:
        with ProgressDisplay() as display:
            from workbench_core.backend.service.questions import QUESTIONS

            return QUESTIONS[question](experiment, display.preparing, **details)
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None

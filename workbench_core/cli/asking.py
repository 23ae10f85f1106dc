"""Answers one of the engine's questions in this process, with progress and Ctrl-C."""

from typing import Any

from workbench_core.cli.progress import ProgressDisplay
from workbench_core.errors import Cancelled
from workbench_core.experiment.experiment import Experiment


def ask_here(question: str, experiment: Experiment) -> Any:
    try:
        with ProgressDisplay() as display:
            from workbench_core.engine.questions import QUESTIONS

            return QUESTIONS[question](experiment, display.preparing)
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None

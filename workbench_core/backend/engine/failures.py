"""Turns whatever went wrong in training into a message with a cause and a fix."""

from workbench_core.backend.engine.hardware import choose_device
from workbench_core.errors import RunFailed, TrickbenchError, first_line
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.remedies import (
    OUT_OF_MEMORY,
    describe_remedies,
    is_out_of_memory,
    memory_remedies,
)
from workbench_core.store.disk import DISK_IS_FULL, NO_SPACE

_FLOAT_INDICES = "'indices' to have one of the following scalar types"
"""Part of what torch says when an embedding is given floats."""


def explain(error: Exception, experiment: Experiment | None) -> TrickbenchError:
    """The error to show to the user. `experiment` is None if the run did not get that far."""
    if isinstance(error, TrickbenchError):
        return error
    advice = _known_cause(error, experiment) if experiment is not None else None
    return RunFailed(advice or f"Training failed with {type(error).__name__}: {first_line(error)}")


def _known_cause(error: Exception, experiment: Experiment) -> str | None:
    if is_out_of_memory(error):
        remedies = memory_remedies(experiment, choose_device(experiment.train.device).type)
        return f"The run is {OUT_OF_MEMORY}. {describe_remedies(remedies)}"
    if isinstance(error, OSError) and error.errno in NO_SPACE:
        return f"Training failed, since {DISK_IS_FULL}. Free some space, and resume the run."
    if "does not have a deterministic implementation" in str(error):
        operation = str(error).split()[0]
        return (
            f"{operation} has no deterministic version on this device. Set "
            "tricks.deterministic.warn_only, or take that layer out."
        )
    if _FLOAT_INDICES in str(error):
        return "The model looks up ids, but was given features. Set data.array_kind to ids."
    for file in experiment.python_files():
        problem = user_code.describe(error, file)
        if " at line " in problem:
            return f"{file} failed with {problem}. Fix the file."
    return None

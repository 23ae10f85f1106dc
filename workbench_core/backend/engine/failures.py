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


def explain(error: Exception, experiment: Experiment | None) -> TrickbenchError:
    if isinstance(error, TrickbenchError):
        return error
    if experiment is not None:
        if is_out_of_memory(error):
            remedies = memory_remedies(experiment, choose_device(experiment.train.device).type)
            return RunFailed(f"The run is {OUT_OF_MEMORY}. {describe_remedies(remedies)}")
        if "does not have a deterministic implementation" in str(error):
            return RunFailed(
                f"{str(error).split()[0]} has no deterministic version on this device. Set "
                "tricks.deterministic.warn_only, or take that layer out."
            )
        for file in experiment.python_files():
            if " at line " in (problem := user_code.describe(error, file)):
                return RunFailed(f"{file} failed with {problem}. Fix the file.")
    return RunFailed(f"Training failed with {type(error).__name__}: {first_line(error)}")

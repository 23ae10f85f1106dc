"""What the functions of the Python API share: their arguments, errors and warnings."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment

PathLike = str | os.PathLike[str]
ExperimentLike = Experiment | PathLike
"""An experiment, its TOML file, or the name of a template."""
Values = Mapping[str, Any]
"""Values by their dotted keys, such as `{"train.lr": 0.01}`."""

_FLAGS_ARE_ARGUMENTS = 'In Python, flags are arguments, as in trust=True or only="quality".'


class Stopped(KeyboardInterrupt):
    """The user stopped the work. The message says what is kept, and how to continue."""

    def __init__(self, message: str, run: Path | None = None, study: str | None = None) -> None:
        super().__init__(message)
        self.run = run
        """The file of the stopped run, for `resume`."""
        self.study = study
        """The id of the stopped study, for `resume_study`."""


def as_experiment(source: ExperimentLike) -> Experiment:
    return source if isinstance(source, Experiment) else load_experiment(source)


@contextmanager
def errors_for_python() -> Iterator[None]:
    """Words errors for a caller in Python. Their messages are shared with the commands."""
    try:
        yield
    except TrickbenchError as error:
        if "--" in str(error):
            error.add_note(_FLAGS_ARE_ARGUMENTS)
        raise


@contextmanager
def checking_arguments() -> Iterator[None]:
    """Turns pydantic's refusal of an argument into an `InputError`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0] if first["loc"] else "An argument"
        raise InputError(f"{name} cannot be {first['input']!r}. {first['msg']}.") from None


def warn(messages: Iterable[str]) -> None:
    """Warns at the user's own line. A public function must call this directly."""
    for message in messages:
        warnings.warn(message, stacklevel=3)

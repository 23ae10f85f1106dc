"""The messages that pass between a parent and its child processes, one JSON object a line.

A message has no tag. Its keys tell which kind it is.
"""

import json
import os
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field, TypeAdapter

from workbench_core.errors import TrickbenchError, error_of
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.own_code import choices
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.training import TrialResult


class Message(Model):
    """One line on a pipe."""

    # Several threads make messages, and a deferred build of the validator is not thread-safe.
    model_config = ConfigDict(defer_build=False)

    def to_line(self) -> bytes:
        return json.dumps(self.model_dump(), default=os.fspath).encode() + b"\n"


# From the parent to the child.


class Job(Message):
    """Work for a child process."""

    trusted: list[str] = Field(default_factory=lambda: list(user_code.trusted))
    """The digests of the user's Python files that the parent trusts, and the child may run."""
    code_choices: dict[str, choices.CodeChoice] = Field(default_factory=choices.chosen.copy)
    """For runs whose Python files have changed, whether the stored or the current ones run."""


RESUME_DEVICE_KEY = "--device"
"""The key of the error that says that a run can be resumed here only on another device."""


class RunJob(Job):
    """Tells a worker to train a new run, or to resume one."""

    path: Path
    experiment: str | None
    """The experiment as TOML, or None to resume the run at `path`."""
    single_step: bool = False
    """Whether to pause after the first step."""
    data: tuple[Path, ...] = ()
    """Where a resumed run's data is, if it has moved."""
    device: str | None = None
    """The device to resume on, if it is not the run's own."""


class TrialJob(Job):
    """Tells each rank to take part in a trial. The fields are those of `TrialRequest`."""

    experiment: str
    """The experiment as TOML."""
    samples: int
    memory: bool


class ServiceJob(Job):
    """Carries one request to the service."""

    name: str
    """The name of the request's class."""
    fields: object
    """The request, as `Request.dump` gives it."""


# From the child to the parent.


class ProgressUpdate(Message):
    """Says how far the child has come."""

    progress: tuple[str, int, int]
    """The arguments for a `Progress` callback."""


class RankStarted(Message):
    """Gives a rank's process id. The parent starts only the launcher, which starts the ranks."""

    pid: int


class RunStarted(Message):
    """Says that the run file exists, and that the worker is writing it."""

    started: Literal[True] = True


class RunEnded(Message):
    """A worker's last message after a `RunJob`."""

    ended: Status


class TrialEnded(Message):
    """The last message of rank 0 after a `TrialJob`."""

    ended: TrialResult


class ServiceReply(Message):
    """The service's last message after a `ServiceJob`."""

    answer: object
    """The reply, as `Request.dump_reply` gives it. Only the request knows its type."""


class Failure(Message):
    """The last message after any job that ended in an error."""

    error: str
    exit_status: int
    key: str | None

    @classmethod
    def from_error(cls, error: TrickbenchError) -> Self:
        return cls(error=str(error), exit_status=error.exit_status, key=error.key)

    def to_error(self) -> TrickbenchError:
        return error_of(self.error, self.exit_status, self.key)


ParentMessage = RunJob | TrialJob | ServiceJob
ChildMessage = (
    ProgressUpdate | RankStarted | RunStarted | RunEnded | TrialEnded | ServiceReply | Failure
)

_PARENT_MESSAGES: TypeAdapter[ParentMessage] = TypeAdapter(ParentMessage)
_CHILD_MESSAGES: TypeAdapter[ChildMessage] = TypeAdapter(ChildMessage)


def parse_parent_message(line: bytes) -> ParentMessage:
    return _PARENT_MESSAGES.validate_python(json.loads(line))


def parse_child_message(line: bytes) -> ChildMessage | None:
    """Returns None for a line that is not JSON, such as one that a kill has cut short."""
    try:
        value = json.loads(line)
    except ValueError:
        return None
    return _CHILD_MESSAGES.validate_python(value)

"""The command `trickbench steer`."""

import math
from typing import Annotated, get_args

import typer

from workbench_core.cli.arguments import RunFile
from workbench_core.errors import InputError
from workbench_core.spec.experiment.files import parse_value
from workbench_core.spec.experiment.records import Command
from workbench_core.spec.experiment.watched import why_it_cannot_be_steered
from workbench_core.store.commands import rate_command, send_command
from workbench_core.store.run import read_contents
from workbench_core.store.ticket import refuse_run_on_host


def steer(
    path: RunFile,
    action: Annotated[
        str,
        typer.Argument(metavar="pause|step|continue|stop|lr=RATE", help="What the run should do."),
    ],
) -> None:
    """Pause, step or stop a run that is training, or change its learning rate.

    A new rate is recorded in the run's experiment, so the run can still be reproduced.
    """
    rate = parse_value(action.removeprefix("lr=")) if action.startswith("lr=") else None
    if isinstance(rate, int | float) and not isinstance(rate, bool) and 0 < rate < math.inf:
        action = rate_command(float(rate))
    elif action not in get_args(Command):
        raise InputError(
            f"'{action}' is not an action. Write pause, step, continue, stop, or a rate as in "
            "lr=0.003."
        )
    if path.is_file() and (reason := why_it_cannot_be_steered(read_contents(path).facts)):
        raise InputError(reason)
    if not send_command(path, action):
        refuse_run_on_host(path)
        raise InputError(
            f"{path} is not training, or belongs to another user. Check 'trickbench runs'."
        )

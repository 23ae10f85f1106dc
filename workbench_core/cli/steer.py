"""`trickbench steer`."""

import math
from typing import Annotated, get_args

import typer

from workbench_core.cli.arguments import RunFile
from workbench_core.errors import InputError
from workbench_core.spec.experiment.files import parse_value
from workbench_core.spec.experiment.records import Command
from workbench_core.store.commands import rate_command, send_command


def steer(
    path: RunFile,
    order: Annotated[str, typer.Argument(metavar="pause|step|continue|stop|lr=RATE")],
) -> None:
    """Steer a run that is training. A new learning rate is recorded, so the run reproduces."""
    rate = parse_value(order.removeprefix("lr=")) if order.startswith("lr=") else None
    if isinstance(rate, int | float) and not isinstance(rate, bool) and 0 < rate < math.inf:
        order = rate_command(float(rate))
    elif order not in get_args(Command):
        raise InputError(
            f"'{order}' is no order. Write pause, step, continue, stop, or a rate as in lr=0.003."
        )
    if not send_command(path, order):
        raise InputError(f"{path} is not training, or is another user's. Check 'trickbench runs'.")

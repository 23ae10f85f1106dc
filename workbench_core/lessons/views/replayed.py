"""What the views share that have the service train an arm again after the race."""

from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, NullFormatter

from workbench_core.errors import InputError
from workbench_core.lessons.views.base import Scene


def replies_by_side(scene: Scene) -> dict[int, Any]:
    """The replies that have come. Raises `InputError` if neither arm has one."""
    replies = {side: arm.reply for side, arm in enumerate(scene.arms) if arm.reply is not None}
    if not replies:
        raise InputError("This view is measured after the race, and neither arm could be measured.")
    return replies


def label_plainly(axis: Axis) -> None:
    """Labels a logarithmic axis with numbers such as 0.01, in place of powers of ten."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())

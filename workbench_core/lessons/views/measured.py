"""What the views share that draw the service's replies."""

from typing import Any

from workbench_core.errors import InputError
from workbench_core.lessons.views.base import Scene


def replies_by_side(scene: Scene) -> dict[int, Any]:
    """The replies that have come. Raises `InputError` if neither arm has one."""
    replies = {side: arm.reply for side, arm in enumerate(scene.arms) if arm.reply is not None}
    if not replies:
        raise InputError("This view is measured after the race, and neither arm could be measured.")
    return replies

"""What the viewer needs of the application, which a widget may not import."""

from collections.abc import Callable
from typing import Protocol

from workbench_core.errors import TrickbenchError
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.explaining import FullPicture, HeatMap, HeatMapChoice
from workbench_core.spec.protocol.origins import Origin


class PictureSource(Protocol):
    """Reads pictures at their own resolution, and asks a run's model about them."""

    def read(
        self, origin: Origin, on_reply: Callable[[FullPicture | TrickbenchError], None]
    ) -> None: ...

    def explain(
        self,
        origin: Origin,
        choice: HeatMapChoice,
        on_reply: Callable[[HeatMap | TrickbenchError], None],
        on_progress: Progress,
    ) -> None: ...

    def withdraw_reading(self) -> None:
        """The reply to the last `read` is no longer wanted."""

    def withdraw_explaining(self) -> None:
        """The reply to the last `explain` is no longer wanted."""

    def cancel(self) -> None:
        """Stops the work that is under way."""

"""Shows the progress of a command's work, which Ctrl-C cancels."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench_core.client.progress import ProgressDisplay
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.base import Progress


@contextmanager
def cancellable_progress() -> Iterator[Progress]:
    """Gives a callback that shows progress, and turns Ctrl-C into `Cancelled`."""
    try:
        with ProgressDisplay() as display:
            yield display.show_progress
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None

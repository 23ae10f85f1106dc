"""How a study tells the window or the command what it is doing, and what it asks of them."""

from collections.abc import Callable
from dataclasses import dataclass

from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.base import Progress, ignore_progress
from workbench_core.spec.protocol.whole_runs import Cost
from workbench_core.studies.saved.study import Study


class Declined(Cancelled):
    """The study's cost was stated and not accepted, so nothing was trained."""


@dataclass(frozen=True)
class Listener:
    """Callbacks, all of which are called in the thread that conducts the study."""

    progress: Progress = ignore_progress
    cancelled: Callable[[], bool] = lambda: False
    on_update: Callable[[Study], None] = lambda study: None
    """Is given the study each time that it has been saved."""
    on_cost: Callable[[Cost], bool] = lambda cost: True
    """Is asked once, before any whole run. It returns False to decline."""
    may_time: Callable[[], bool] = lambda: True
    """Is asked, until it agrees, once the machine is quiet and timings are about to begin."""
    timing_ended: Callable[[], None] = lambda: None
    """Is told when the machine is free again, after `may_time` has agreed."""

"""Turns faults in watching into warnings, so that they never end the user's training."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from workbench_core.errors import first_line

_logger = logging.getLogger("trickbench")  # Not `warnings`, which a script may turn into errors.


class Faults:
    """Gives each warning once: on standard error, and through `record` in the run."""

    def __init__(self, record: Callable[[str], None]) -> None:
        self._record = record
        self._topics: set[str] = set()

    def warn(self, text: str, topic: str = "") -> None:
        """Warnings that share a `topic` count as one, even if their texts differ."""
        if (topic or text) not in self._topics:
            self._topics.add(topic or text)
            _logger.warning("tb.watch: %s", text)
            self._record(text)

    @contextmanager
    def guard(self, action: str) -> Iterator[None]:
        """An error in the block becomes the warning that we could not do `action`."""
        try:
            yield
        except Exception as error:
            cause = error.__cause__ or error  # The writer's own advice is about resuming.
            reason = cause.strerror if isinstance(cause, OSError) else None
            self.warn(
                f"Could not {action}: {(reason or first_line(error)).rstrip('.')}. "
                "Your training is not affected.",
                topic=action,
            )

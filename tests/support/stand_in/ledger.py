"""Counts host waits and device operations, each under the source line that caused it."""

import sys
import sysconfig
import threading
import warnings
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

SYNC_MESSAGE = "called a synchronizing CUDA operation"
_PACKAGE = str(Path(__file__).parent)
_LIBRARIES = (_PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")
_REPOSITORY = Path(__file__).parents[3]


@dataclass
class Cost:
    """What some code asked of the device. Keys read like `tests/test_x.py:12 nonzero`."""

    waits: Counter[str] = field(default_factory=Counter)
    """The times that the test's own thread stood still until the device had caught up."""
    operations: Counter[str] = field(default_factory=Counter)
    """Operators and copies that were queued. Views and bare allocations queue nothing."""
    pageable_copies: Counter[str] = field(default_factory=Counter)
    """Non-blocking copies to a device from memory that is not pinned.

    torch does not wait for these, but the driver may, and they cannot overlap other work.
    """

    def __repr__(self):
        lines = []
        for kind, counts in vars(self).items():
            lines.append(f"{counts.total()} {kind}")
            lines += [f"  {count:5} {source}" for source, count in counts.most_common(15)]
        return "\n".join(lines)


class Ledger:
    def __init__(self):
        self.total = Cost()
        self.sync_debug_mode = 0
        """As in CUDA: 0 is silent, 1 warns at each wait, and 2 raises."""
        self._open = [self.total]
        self._thread = threading.current_thread()
        self._counts_waits = True

    @contextmanager
    def measure(self):
        cost = Cost()
        self._open = [*self._open, cost]
        try:
            yield cost
        finally:
            self._open = [other for other in self._open if other is not cost]

    @contextmanager
    def ignoring_waits(self):
        """For operators that read values in their CPU form only."""
        self._counts_waits = False
        try:
            yield
        finally:
            self._counts_waits = True

    def operation(self, name):
        source = f"{_source_line()} {name}"
        for cost in self._open:
            cost.operations[source] += 1

    def pageable_copy(self):
        for cost in self._open:
            cost.pageable_copies[_source_line()] += 1

    def wait(self, name, seen_by_debug_mode=True):
        if not self._counts_waits:
            return
        if threading.current_thread() is self._thread:
            for cost in self._open:
                cost.waits[f"{_source_line()} {name}"] += 1
        if seen_by_debug_mode and self.sync_debug_mode == 2:
            raise RuntimeError(SYNC_MESSAGE)
        if seen_by_debug_mode and self.sync_debug_mode == 1:
            warnings.warn(SYNC_MESSAGE, UserWarning, stacklevel=_depth_of_caller())


def _source_line():
    """The innermost line that belongs to neither a library nor the stand-in."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame = frame.f_back
    return f"{_short_path(frame.f_code.co_filename)}:{frame.f_lineno}"


@cache
def _short_path(filename):
    path = Path(filename)
    return (path.relative_to(_REPOSITORY) if path.is_relative_to(_REPOSITORY) else path).as_posix()


def _depth_of_caller():
    """The `stacklevel` of the line that called the stand-in, which is the one that CUDA names."""
    frame, depth, outermost = sys._getframe(1), 1, 1
    while frame:
        if frame.f_code.co_filename.startswith(_PACKAGE):
            outermost = depth
        elif not frame.f_code.co_filename.startswith(_LIBRARIES):
            break
        frame, depth = frame.f_back, depth + 1
    return outermost + 1

"""What the views draw: the run on show, up to the step that the user has rewound to."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.state.background import BackgroundTasks
from app.state.feed import RunFeed
from app.state.runs import RunController
from workbench_core.client.library import Curves, read_curves
from workbench_core.errors import TrickbenchError
from workbench_core.spec.experiment.records import Record, Reset, Rows
from workbench_core.store.contents import RunContents


def touches(tables: set[str] | None, prefixes: tuple[str, ...]) -> bool:
    """Whether the `tables` of `Playback.changed` include one whose name has such a prefix."""
    return tables is None or any(table.startswith(prefixes) for table in tables)


class Playback(QObject):
    """Follows the run on show, and tells the views which of its tables have changed."""

    changed = Signal(object)
    """The names of the tables that have new rows, or None if everything may have changed."""
    run_replaced = Signal()
    """The first records of another run have come."""
    parent_changed = Signal()

    def __init__(self, runs: RunController, tasks: BackgroundTasks) -> None:
        super().__init__(runs)
        self.contents = RunContents()
        """The records up to the step on show."""
        self.rewound_to: int | None = None
        """None while the views follow the newest step."""
        self.parent_curves: Curves | None = None
        """The curves of the run that this one branched from."""
        self._runs = runs
        self._tasks = tasks
        self._known: RunFeed | None = None
        runs.updated.connect(self._on_records)

    @property
    def last_step(self) -> int:
        return self._runs.shown.step if self._runs.shown else 0

    @property
    def step(self) -> int:
        return self.last_step if self.rewound_to is None else self.rewound_to

    def rewind(self, step: int | None) -> None:
        """Show the run as it stood at `step`. None goes back to following the newest."""
        self.rewound_to = step
        self._publish(None)

    def _on_records(self, records: list[Record]) -> None:
        feed = self._runs.shown
        if feed is None:
            return
        if not any(isinstance(record, Reset) for record in records):
            self._publish({record.table for record in records if isinstance(record, Rows)})
            return
        if feed is not self._known:
            self.rewound_to = None
            if feed.status:
                self._known = feed
                self.run_replaced.emit()
                self._load_parent(feed)
        self._publish(None)

    def _publish(self, tables: set[str] | None) -> None:
        feed = self._runs.shown
        if feed is None:
            return
        if self.rewound_to is not None and self.rewound_to < feed.step:
            self.contents = feed.contents.until(self.rewound_to)
        else:
            self.rewound_to = None
            self.contents = feed.contents
        self.changed.emit(tables)

    def _load_parent(self, feed: RunFeed) -> None:
        self._set_parent(None)
        if parent := feed.contents.facts.get("parent"):
            read = partial(read_curves, Path(parent["path"]))
            self._tasks.submit(read, partial(self._on_parent_read, feed), key="parent curves")

    def _on_parent_read(self, branch: RunFeed, curves: Curves | TrickbenchError) -> None:
        if isinstance(curves, Curves) and branch is self._runs.shown:
            self._set_parent(curves)

    def _set_parent(self, curves: Curves | None) -> None:
        if curves is not self.parent_curves:
            self.parent_curves = curves
            self.parent_changed.emit()

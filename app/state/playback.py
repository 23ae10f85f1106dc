"""Hands the records of the run on show to every panel that draws them."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from app.state.feed import Feed
from workbench_core.spec.experiment.records import Record, Reset, Rows

if TYPE_CHECKING:
    from app.shell.window import MainWindow


class Showing(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self._known: Feed | None = None
        window.runs.updated.connect(self._on_records)
        window.runs.ended.connect(self._on_end)
        window.bench.timeline.moved.connect(self._draw)

    def _on_records(self, records: list[Record]) -> None:
        window = self._window
        window.menus.follow_runs()
        if (feed := window.runs.shown) is None:
            return
        steered = window.runs.steered
        window.pacer.thrifty = steered is not None and not steered.paused
        reset = any(isinstance(record, Reset) for record in records)
        window.bench.timeline.follow(feed.contents, reset and feed is not self._known)
        if reset and feed.status and feed is not self._known:
            self._known = feed
            window.bench.take_up(feed.contents.facts)
        if reset:
            window.run_list.mark(feed.path)
        self._draw(None if reset else {each.table for each in records if isinstance(each, Rows)})
        window.status.show_feed(feed)
        window.tricks.show_evidence(feed.contents.facts.get("tricks", {}))
        window.banner.report(feed, window.menus.resume.isEnabled())

    def _draw(self, tables: set[str] | None = None) -> None:
        """The views of those `tables`, or all."""
        window = self._window
        if (feed := window.runs.shown) is None:
            return

        def touched(topics: tuple[str, ...]) -> bool:
            return tables is None or any(table.startswith(topics) for table in tables)

        contents = window.bench.timeline.shown(feed.contents)
        for view in window.views:
            view.show_run(contents)
            if touched(view.topics):
                window.pacer.request(view.refresh)
        if touched(("histograms/",)) or not feed.live:
            window.desk.show_feed(feed, contents)

    def _on_end(self, feed: Feed) -> None:
        self._window.run_list.refresh()
        if feed.error is not None:
            self._window.asking.mark_fault(feed.error)

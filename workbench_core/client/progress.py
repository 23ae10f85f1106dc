"""Shows progress on standard error: a bar on a terminal, plain lines in a log."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as ProgressBar

from workbench_core.spec.experiment.formatting import (
    describe_duration,
    describe_metric,
    describe_progress,
)
from workbench_core.spec.experiment.records import Fact, Record, Rows

_LOG_SECONDS = 5


class _ForgivingConsole(Console):
    """A console that falls silent when its pipe breaks, where Rich's own would exit."""

    def on_broken_pipe(self) -> None:
        self.quiet = True  # A closed terminal must not cost the run its checkpoint.


class ProgressDisplay:
    """Shows progress inside its `with` block. A `quiet` one shows nothing.

    With `takes_prints`, whatever this process prints on a terminal appears above the bar.
    """

    def __init__(self, quiet: bool = False, takes_prints: bool = True) -> None:
        self._console = _ForgivingConsole(stderr=True, markup=False, highlight=False, quiet=quiet)
        self._bar = ProgressBar(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[figures]}", markup=False),
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=takes_prints,
            redirect_stderr=takes_prints,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Starting", total=None, figures="")
        self._total_steps = 0
        self._warned: set[bytes] = set()
        self._main_table = ""
        self._figures: dict[str, str] = {}
        self._logged_at = 0.0
        self._last_activity = ""
        self._is_connected = True

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._bar.stop()

    def show_progress(self, doing: str, done: int, total: int) -> None:
        """Shows any work other than training. It is a `Progress` callback."""
        self._show(describe_progress(doing, done, total), done, total, "")

    def watch(self, records: Sequence[Record]) -> None:
        """Shows training, from the records that the run has just written."""
        for record in records:
            match record:
                case Fact("plan", plan):
                    self._total_steps = plan["total_steps"]
                    self._main_table = f"metrics/{plan['main_metric']}"
                case Fact("progress", {"step": step, "activity": activity} as progress):
                    parts = [f"{step}/{self._total_steps}", *self._figures.values()]
                    if "seconds_left" in progress:
                        parts.append(f"{describe_duration(progress['seconds_left'])} left")
                    self._show(activity.capitalize(), step, self._total_steps, "  ".join(parts))
                case Fact("host", {"name": host, "connected": connected}):
                    self._show_connection(host, connected)
                case Rows("events", columns):
                    for text in columns["text"][columns["kind"] == b"warning"]:
                        self._warn_once(text)
                case Rows("timing", {"tokens_per_second": speeds}):
                    self._figures["speed"] = f"{speeds[-1]:,.0f} tokens/s"
                case Rows("timing", columns):
                    self._figures["speed"] = f"{columns['samples_per_second'][-1]:,.0f}/s"
                case Rows(table, columns):
                    if label := self._label_for(table):
                        value = describe_metric(table, columns["value"][-1])
                        self._figures[table] = f"{label} {value}"

    def _show_connection(self, host: str, connected: bool) -> None:
        if connected and not self._is_connected:
            self.say(f"Connected to {host} again.")
        elif self._is_connected and not connected:
            self.say(f"The connection to {host} is lost. The run goes on there.")
        self._is_connected = connected

    def _label_for(self, table: str) -> str | None:
        """Only the main metric and the training losses are shown, so other tables have no label."""
        if table == self._main_table:
            return "val"
        if table.startswith("metrics/train/") and table.endswith("loss"):
            return table.rpartition("/")[2]
        return None

    def _warn_once(self, text: bytes) -> None:
        """A distributed run's file is read again when it ends, which repeats its warnings."""
        if text not in self._warned:
            self._warned.add(text)
            self.say(f"Warning: {text.decode()}")

    def _show(self, doing: str, done: int, total: int, figures: str) -> None:
        self._bar.update(
            self._task, description=doing, completed=done, total=total or None, figures=figures
        )
        now = time.monotonic()
        begins_saving = doing == "Saving" and self._last_activity != "Saving"
        if self._console.is_terminal:
            with suppress(OSError):
                self._bar.refresh()
        elif now - self._logged_at >= _LOG_SECONDS or begins_saving:
            self._logged_at = now
            self.say(f"{doing}  {figures}".rstrip())
        self._last_activity = doing

    def say(self, line: str) -> None:
        """Prints a line that stays, above the bar."""
        with suppress(OSError):
            self._console.print(line, soft_wrap=True)

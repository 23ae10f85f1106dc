"""Shows a run's progress on standard error: a bar on a terminal, plain lines in a log."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from workbench_core.spec.experiment.formatting import (
    describe_duration,
    describe_metric,
    describe_progress,
)
from workbench_core.spec.experiment.records import Fact, Rows

_LOG_SECONDS = 5


class _ForgivingConsole(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # Rich would exit; a closed terminal must not cost the checkpoint.


class ProgressDisplay:
    def __init__(self, quiet: bool = False) -> None:
        self._console = _ForgivingConsole(stderr=True, markup=False, highlight=False, quiet=quiet)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[figures]}", markup=False),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Starting", total=None, figures="")
        self._total = 0
        self._warned: set[bytes] = set()
        self._main = ""
        self._figures: dict[str, str] = {}
        self._shown_at, self._last = 0.0, ""

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._bar.stop()

    def preparing(self, doing: str, done: int, total: int) -> None:
        self._show(describe_progress(doing, done, total), done, total, "")

    def watch(self, records: Sequence[Rows | Fact]) -> None:
        for record in records:
            match record:
                case Fact("plan", plan):
                    self._total, self._main = plan["total_steps"], f"metrics/{plan['main_metric']}"
                case Fact("progress", {"step": step, "activity": activity} as progress):
                    parts = [f"{step}/{self._total}", *self._figures.values()]
                    if "seconds_left" in progress:
                        parts.append(f"{describe_duration(progress['seconds_left'])} left")
                    self._show(activity.capitalize(), step, self._total, "  ".join(parts))
                case Rows("events", columns):
                    for text in columns["text"][columns["kind"] == b"warning"]:
                        if text not in self._warned:  # The ranks' file is read again at its end.
                            self._warned.add(text)
                            self._say(f"Warning: {text.decode()}")
                case Rows("timing", columns):
                    self._figures["speed"] = f"{columns['samples_per_second'][-1]:,.0f}/s"
                case Rows(name, columns) if name == self._main or (
                    name.startswith("metrics/train/") and name.endswith("loss")
                ):
                    value = describe_metric(name, columns["value"][-1])
                    self._figures[name] = (
                        f"{'val' if name == self._main else name.rpartition('/')[2]} {value}"
                    )

    def _show(self, doing: str, done: int, total: int, figures: str) -> None:
        now, on_terminal = time.monotonic(), self._console.is_terminal
        self._bar.update(
            self._task, description=doing, completed=done, total=total or None, figures=figures
        )
        if on_terminal:
            with suppress(OSError):
                self._bar.refresh()
        elif now - self._shown_at >= _LOG_SECONDS or doing == "Saving" != self._last:
            self._shown_at = now
            self._say(f"{doing}  {figures}".rstrip())
        self._last = doing

    def _say(self, line: str) -> None:
        with suppress(OSError):
            self._console.print(line, soft_wrap=True)

"""The status bar: progress, speed, time left, and where a step's time goes."""

import math

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from app.state.feed import RunFeed
from app.state.workbench import Workbench
from app.widgets.basic import Line, LineHolder, plain_tooltip
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.experiment.formatting import describe_duration, describe_progress
from workbench_core.spec.experiment.records import STEP_PARTS
from workbench_core.spec.experiment.watched import script_name


class StepSplit(QWidget):
    """A stacked bar of the time that each part of a step takes, above its legend."""

    def __init__(self) -> None:
        super().__init__()
        self.theme = LIGHT
        self.seconds: dict[str, float] = {}
        self.setAccessibleName("Time of one step")
        self.setToolTip(plain_tooltip("Where the time of one step goes, in milliseconds."))
        widest = "".join(f"{part} 00.0       " for part in STEP_PARTS) + "ms a step"
        self.setFixedSize(
            self.fontMetrics().horizontalAdvance(widest), self.fontMetrics().height() + 8
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        total = sum(self.seconds.values())
        metrics = self.fontMetrics()
        if not total:
            return
        with QPainter(self) as painter:
            painter.setPen(QColor(self.theme.muted))
            bar_x = 0.0
            text_x = 0
            baseline = 7 + metrics.ascent()
            for (part, seconds), colour in zip(
                self.seconds.items(), self.theme.series, strict=False
            ):
                width = self.width() * seconds / total
                painter.fillRect(QRectF(bar_x, 1, width, 5), QColor(colour))
                painter.fillRect(QRectF(text_x, baseline - 8, 8, 8), QColor(colour))
                decimals = 1 if seconds < 0.1 else 0
                text = f"{part} {seconds * 1000:.{decimals}f}"
                painter.drawText(text_x + 11, baseline, text)
                bar_x += width
                text_x += metrics.horizontalAdvance(text) + 19
            painter.drawText(text_x - 4, baseline, "ms a step")


class RunStatus(QWidget):
    """The contents of the status bar, which follow the run on show."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._runs = workbench.runs
        self._hosts = workbench.hosts
        self._diagnosis = workbench.diagnosis
        self._shown_run = workbench.shown_run
        self.bar = QProgressBar()
        self.bar.setAccessibleName("Progress of the run")
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(150, 7)
        self.text = Line()
        self.split = StepSplit()
        line = QHBoxLayout(self)
        line.setContentsMargins(8, 0, 8, 0)
        line.setSpacing(12)
        line.addWidget(self.bar, 0, Qt.AlignmentFlag.AlignVCenter)
        line.addWidget(LineHolder(self.text), 1)
        line.addWidget(self.split)
        workbench.runs.updated.connect(self._redraw)
        workbench.diagnosis.changed.connect(self._redraw)
        workbench.shown_run.changed.connect(self._redraw)
        workbench.hosts.choice_changed.connect(self._redraw)
        self._redraw()

    def set_theme(self, theme: Theme) -> None:
        self.split.theme = theme

    def _redraw(self) -> None:
        feed = self._runs.shown
        if feed is None:
            host = self._hosts.chosen
            self._show(f"Ready. Train uses {host}." if host else "Ready. Press Train.", 0, 0)
            return
        timings = _mean_timings(feed)
        self.split.seconds = {part: timings[part] for part in STEP_PARTS if part in timings}
        self.split.update()
        worker_is_starting = feed.worker is not None and feed.live and not feed.worker.started
        is_copying = bool(feed.host) and feed.live and feed.is_preparing and not feed.is_cut_off
        if feed.status is not None and not (worker_is_starting or is_copying):
            text = _describe_training(feed, timings)
            if problem := self._diagnosis.problem:
                text = f"⚠ {problem.title}  ·  {text}"
            if self._shown_run.changed_keys:  # Some workspaces name the run nowhere else.
                text += f"  ·  run '{self._shown_run.caption.title}'"
            total = feed.contents.facts["plan"]["total_steps"]
            if not total and feed.status == "finished":  # A watched run's length was not known.
                total = feed.step
            self._show(text, feed.step, total)
        elif feed.live:
            doing, done, total = feed.preparing
            where = f"On {feed.host}  ·  " if feed.host and feed.host not in doing else ""
            self._show(f"{where}{describe_progress(doing, done, total)}…", done, total)
        else:
            self._show("Ready.", 0, 0)

    def _show(self, text: str, done: int, total: int) -> None:
        self.text.setText(text)
        self.bar.setValue(round(100 * done / total) if total else 0)


def _mean_timings(feed: RunFeed) -> dict[str, float]:
    """The means of the latest timings of a live run, or of all timings of one that has ended."""
    table = feed.contents.tables.get("timing")
    if not table:
        return {}
    rows = slice(-4, None) if feed.live else slice(None)
    names = table.columns().keys() & {*STEP_PARTS, "samples_per_second", "tokens_per_second"}
    return {name: float(table[name][rows].mean()) for name in names}


def _describe_training(feed: RunFeed, timings: dict[str, float]) -> str:
    progress = feed.contents.facts["progress"]
    plan = feed.contents.facts["plan"]
    running = feed.status == "running"
    step = describe_progress("step", feed.step, plan["total_steps"])
    if feed.is_cut_off:
        return f"The connection to {feed.host} is down. The run goes on  ·  last seen at {step}"
    state = str(progress["activity"] if running else feed.status).capitalize()
    if feed.status == "detached":
        return f"Left on {feed.host or 'its host'}  ·  last seen at {step}"
    parts = [f"{state} on {feed.host}" if feed.host else state, step]
    if feed.watched:
        parts.append(f"watched in {script_name(feed.watched['script'])}")
    else:
        epochs = math.ceil(plan["total_steps"] / plan["steps_per_epoch"])
        parts.append(f"epoch {min(progress.get('epoch', 0) + 1, epochs)} of {epochs}")
    if "tokens_per_second" in timings:
        parts.append(f"{timings['tokens_per_second']:,.0f} tokens/s")
    elif "samples_per_second" in timings:
        parts.append(f"{timings['samples_per_second']:,.0f} samples/s")
    if not running:
        parts.append(f"took {describe_duration(progress.get('seconds', 0))}")
    elif "seconds_left" in progress:
        parts.append(f"{describe_duration(progress['seconds_left'])} left")
    if progress.get("compiling_seconds", 0) >= 0.5:
        parts.append(f"{describe_duration(progress['compiling_seconds'])} went to compiling")
    return "  ·  ".join(parts)

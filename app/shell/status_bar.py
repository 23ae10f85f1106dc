"""The status bar: progress, speed, time left, and where a step's time goes."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from app.state.feed import Feed
from app.widgets.basic import Line, plain_tooltip
from app.widgets.theme import LIGHT
from workbench_core.spec.experiment.formatting import describe_duration, describe_progress
from workbench_core.spec.experiment.records import STEP_PARTS


class StepSplit(QWidget):
    """A stacked bar above its own legend."""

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
        total, metrics = sum(self.seconds.values()), self.fontMetrics()
        if not total:
            return
        with QPainter(self) as painter:
            painter.setPen(QColor(self.theme.muted))
            bar_x, text_x, baseline = 0.0, 0, 7 + metrics.ascent()
            for (part, seconds), colour in zip(
                self.seconds.items(), self.theme.series, strict=False
            ):
                width = self.width() * seconds / total
                painter.fillRect(QRectF(bar_x, 1, width, 5), QColor(colour))
                painter.fillRect(QRectF(text_x, baseline - 8, 8, 8), QColor(colour))
                text = f"{part} {seconds * 1000:.{1 if seconds < 0.1 else 0}f}"
                painter.drawText(text_x + 11, baseline, text)
                bar_x, text_x = bar_x + width, text_x + metrics.horizontalAdvance(text) + 19
            painter.drawText(text_x - 4, baseline, "ms a step")


class StatusStrip(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.bar = QProgressBar()
        self.bar.setAccessibleName("Progress of the run")
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(150, 7)
        self.text = Line()
        self.text.setText("Ready. Press Train.")
        self.split = StepSplit()
        line = QHBoxLayout(self)
        line.setContentsMargins(8, 0, 8, 0)
        line.setSpacing(12)
        line.addWidget(self.bar, 0, Qt.AlignmentFlag.AlignVCenter)
        line.addWidget(self.text, 1)
        line.addWidget(self.split)

    def show_feed(self, feed: Feed) -> None:
        facts, timing = feed.contents.facts, feed.contents.tables.get("timing")
        recent = slice(-4, None) if feed.live else slice(None)
        self.split.seconds = (
            {p: float(timing[p][recent].mean()) for p in STEP_PARTS} if timing else {}
        )
        self.split.update()
        if feed.status is None or (feed.worker and feed.live and not feed.worker.started):
            doing, done, total = feed.preparing
            text = describe_progress(doing, done, total) + "…" if feed.live else "Ready."
            self._show(text, done if feed.live else 0, total)
            return
        progress, plan = facts["progress"], facts["plan"]
        step, total, running = progress["step"], plan["total_steps"], feed.status == "running"
        epochs = -(-total // plan["steps_per_epoch"])
        parts = [
            (progress["activity"] if running else feed.status).capitalize(),
            f"step {step:,} of {total:,}",
            f"epoch {min(progress.get('epoch', 0) + 1, epochs)} of {epochs}",
        ]
        if timing:
            parts.append(f"{timing['samples_per_second'][recent].mean():,.0f} samples/s")
        if running and "seconds_left" in progress:
            parts.append(f"{describe_duration(progress['seconds_left'])} left")
        elif not running:
            parts.append(f"took {describe_duration(progress.get('seconds', 0))}")
        if progress.get("compiling_seconds", 0) >= 0.5:
            parts.append(f"{describe_duration(progress['compiling_seconds'])} went to compiling")
        self._show("  ·  ".join(parts), step, total)

    def _show(self, text: str, done: int, total: int) -> None:
        self.text.setText(text)
        self.bar.setValue(round(100 * done / total) if total else 0)

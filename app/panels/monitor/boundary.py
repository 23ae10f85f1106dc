"""The decision boundary of the run on show, beside the playground's choice of data."""

import html
import math

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QVBoxLayout

from app.panels.monitor.boundary_plot import BoundaryPlot
from app.panels.monitor.playground_controls import PlaygroundControls
from app.panels.monitor.view import View
from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel
from workbench_core.store.boundary import FRAMES, Boundary, Plane, frame_steps, latest_boundary
from workbench_core.studies.boundary_picture import CLASS_COLOURS, MOST_DRAWN, class_colour

_FRAME_MS = 50
_TICKS_TO_CATCH_UP = 4
"""Frames arrive in bunches, five times a second. Each bunch is spread over this many ticks."""
_SIDE_WIDTH = 13
"""In heights of a line of text."""


class BoundaryView(View):
    """Plays a live run's frames as a film, and otherwise shows the frame of the step on show."""

    table_prefixes = (FRAMES,)
    hint_for_watched_run = "A watched run records no decision boundary."

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(
            workbench,
            "The decision boundary of a classifier with two numeric features appears here.\n"
            "The template 'playground' is one.",
        )
        self._workbench = workbench
        self._playground = workbench.playground
        self._frame = -1
        """The index of the frame on show, among the run's frames."""
        self._is_behind = False
        """Whether the film has yet to reach the newest frame."""
        self._film = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._film.timeout.connect(self.refresh)
        self._replay = QTimer(self, interval=_FRAME_MS)
        self._replay.timeout.connect(self._replay_next_frame)
        self._replayed_step = 0
        self._playground.changed.connect(self._refresh_soon)
        workbench.runs.updated.connect(self._update_buttons)
        workbench.closing.connect(self._stop_timers)

    def build(self, column: QVBoxLayout) -> None:
        self.controls = PlaygroundControls(self._workbench.document)
        self.train = QPushButton("Train")
        self.train.clicked.connect(lambda: self._workbench.train())
        self.replay = QPushButton("Replay")
        self.replay.setToolTip("Play the run again from its first step, in every view")
        self.replay.clicked.connect(self._toggle_replay)
        self.legend = QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.explanation = Note()
        self.caption = Note(tone="plain")
        self.plot = BoundaryPlot(self.theme)
        buttons = QHBoxLayout()
        buttons.addWidget(self.train)
        buttons.addWidget(self.replay)
        self._side = side = ScrollingPanel()
        side.column.addWidget(self.controls)
        side.column.addLayout(buttons)
        side.column.addWidget(self.legend)
        side.column.addWidget(self.explanation)
        side.column.addStretch()
        picture = QVBoxLayout()
        picture.addWidget(self.caption)
        picture.addWidget(self.plot, 1)
        row = QHBoxLayout()
        row.addWidget(side)
        row.addLayout(picture, 1)
        column.addLayout(row)

    def restyle(self) -> None:
        self.plot.set_theme(self.theme)

    def reset(self) -> None:
        self._frame = -1
        self._stop_timers()

    def has_data(self) -> bool:
        """The controls stay while a run starts, and before there is any."""
        return super().has_data() or self._playground.has_generated_points

    def draw(self) -> None:
        self._side.setFixedWidth(_SIDE_WIDTH * self._side.fontMetrics().height())
        self.controls.setVisible(self._playground.has_generated_points)
        self._update_buttons()
        if self._playground.awaits_training or not super().has_data():
            self._draw_without_boundary()
            return
        self._advance_frame()
        step = int(frame_steps(self.contents)[self._frame])
        if boundary := latest_boundary(self.contents.until(step)):
            self.plot.show_boundary(boundary)
            self.caption.say(self._describe(boundary))
            self._explain(boundary.plane, boundary.classes)

    def _draw_without_boundary(self) -> None:
        if preview := self._playground.preview:
            self.plot.show_samples(preview.plane, preview.training, preview.validation)
            self._explain(preview.plane, preview.classes)
        else:
            self.plot.hide_boundary()
        if not self._playground.awaits_training:
            self.caption.say(self._why_empty())
        elif preview is None:
            self.caption.say("Reading the data…")
        else:
            self.caption.say("Press Train, and watch the network separate these points.")

    def _advance_frame(self) -> None:
        newest = len(frame_steps(self.contents)) - 1
        feed = self._runs.shown
        is_following = self._playback.rewound_to is None and self.isVisible()
        is_playing = feed is not None and (feed.live or self._is_behind)
        if is_following and is_playing and self._frame < newest:
            self._frame += math.ceil((newest - self._frame) / _TICKS_TO_CATCH_UP)
        else:
            self._frame = newest
        self._is_behind = self._frame < newest
        if self._is_behind:
            self._film.start()

    def _describe(self, boundary: Boundary) -> str:
        caption = f"After step {boundary.step:,}"
        scores = self.contents.until(boundary.step).tables.get("metrics/val/accuracy")
        if scores is not None:
            caption += f"  ·  latest validation accuracy {scores['value'][-1]:.1%}"
        if not boundary.confidence.all():
            caption += "  ·  blank where the model's output is not finite"
        return caption

    def _explain(self, plane: Plane, classes: list[str]) -> None:
        entries = [
            f'<span style="color: {class_colour(index)}">■</span>&nbsp;{html.escape(name[:24])}'
            for index, name in enumerate(classes[: len(CLASS_COLOURS)])
        ]
        if len(classes) > len(CLASS_COLOURS):
            entries.append(f"and {len(classes) - len(CLASS_COLOURS):,} more in the same colours")
        counts = [
            f"{count:,}" if count <= MOST_DRAWN else f"{MOST_DRAWN:,} of {count:,}"
            for count in plane.samples
        ]
        self.legend.setText(
            f"{' &nbsp;'.join(entries)}<br>● Training: {counts[0]}<br>○ Validation: {counts[1]}"
        )
        self.explanation.say("The deeper the colour, the surer the model is of that class.")

    def _refresh_soon(self) -> None:
        if self.isVisible() or self._playground.has_generated_points or self.shows_data:
            self._redraws.request(self.refresh)

    def _on_playback(self, tables: set[str] | None) -> None:
        """New frames do not wait their turn among the redraws, or there would be no film."""
        if tables is not None and FRAMES in tables and self.isVisible():
            self.show_run(self._playback.contents)
            if not self._film.isActive():
                self._film.start()
        else:
            super()._on_playback(tables)

    def _update_buttons(self) -> None:
        if not self._built:
            return
        feed = self._runs.shown
        self.train.setEnabled(self._runs.training is None)
        self.replay.setEnabled(
            feed is not None and not feed.live and FRAMES in feed.contents.tables
        )
        self.replay.setText("Stop" if self._replay.isActive() else "Replay")

    def _toggle_replay(self) -> None:
        if self._replay.isActive():
            self._replay.stop()
        else:
            self._replayed_step = 0
            self._replay.start()
        self._update_buttons()

    def _replay_next_frame(self) -> None:
        feed = self._runs.shown
        steps = frame_steps(feed.contents) if feed else np.empty(0)
        later = steps[steps > self._replayed_step]
        user_has_moved = self._replayed_step and self._playback.step != self._replayed_step
        if user_has_moved or not len(later):
            self._replay.stop()
            self._update_buttons()
            return
        self._replayed_step = int(later[0])
        self._playback.rewind(self._replayed_step)

    def _stop_timers(self) -> None:
        self._is_behind = False
        self._film.stop()
        self._replay.stop()

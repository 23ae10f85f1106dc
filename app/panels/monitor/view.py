"""The base class of the monitor's views."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from app.state.playback import touches
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.contents import RunContents


class Evidence(NamedTuple):
    """The steps of a metric that the user has been sent to look at."""

    metric: str
    first_step: int
    last_step: int

    @property
    def span(self) -> tuple[int, int]:
        return self.first_step, self.last_step


class View(QStackedWidget):
    """Draws the run on show, or a hint while that run has nothing for it."""

    table_prefixes: tuple[str, ...]
    """It is redrawn when a table whose name starts with one of these gets new rows."""

    hint_for_watched_run = ""
    """Replaces the hint, whose advice is about the engine, while a watched run is on show."""

    panel_title = ""
    """The title of its panel, if it shows evidence."""

    def __init__(self, workbench: Workbench, hint: str) -> None:
        super().__init__()
        self._hint = hint
        self.contents = RunContents()
        self.theme = LIGHT
        self.evidence: Evidence | None = None
        """What a finding has pointed to. It is dropped when another run is shown."""
        self._runs = workbench.runs
        self._navigation = workbench.navigation
        self._playback = workbench.playback
        self._redraws = workbench.redraws
        self._built = False
        self.hint = Note(hint)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.hint.setMargin(20)
        self.addWidget(self.hint)
        self.setMinimumSize(200, 150)
        self.setBackgroundRole(self.palette().ColorRole.Base)
        self.setAutoFillBackground(True)
        workbench.started.connect(self._prepare_soon)
        workbench.playback.changed.connect(self._on_playback)
        workbench.navigation.evidence_requested.connect(self._on_evidence)

    def build(self, column: QVBoxLayout) -> None:
        """Make the widgets. This is called after the window is up, so that it opens sooner."""
        raise NotImplementedError

    def draw(self) -> None:
        """Draw `self.contents`. This is called only if `has_data` is true."""
        raise NotImplementedError

    def restyle(self) -> None:
        """Apply `self.theme` to the widgets. `draw` is called afterwards."""

    def reset(self) -> None:
        """Clear what has been drawn, and the zoom, because another run is about to be drawn."""

    def shows_metric(self, metric: str) -> bool:
        """Whether evidence in that metric belongs in this view."""
        return False

    def point_to(self, evidence: Evidence) -> None:
        """Bring the evidence's metric into view. `draw` is called afterwards, and shades it."""

    def has_data(self) -> bool:
        return any(name.startswith(self.table_prefixes) for name in self.contents.tables)

    @property
    def shows_data(self) -> bool:
        return self.currentWidget() is not self.hint

    def show_run(self, contents: RunContents) -> None:
        # Rewound contents share their facts with the whole run's.
        if contents.facts is not self.contents.facts:
            self.evidence = None
            if self._built:
                self.reset()
        self.contents = contents

    def prepare(self) -> None:
        if self._built:
            return
        self._built = True
        body = QWidget()
        column = QVBoxLayout(body)
        column.setContentsMargins(6, 6, 6, 4)
        column.setSpacing(4)
        self.build(column)
        self.addWidget(body)
        self.restyle()

    def refresh(self) -> None:
        if self.has_data():
            self.prepare()
            self.draw()
            self.setCurrentIndex(1)
        else:
            self.hint.say(self._why_empty())
            self.setCurrentWidget(self.hint)

    def hint_for_run(self, is_training: bool) -> str:
        """Why the run on show, which has begun to train, has nothing for this view."""
        if is_training:
            return "The run has recorded nothing for this view yet."
        return "The run recorded nothing for this view."

    def _why_empty(self) -> str:
        feed = self._runs.shown
        if feed is None:
            return self._hint
        if self.hint_for_watched_run and watched_script(self.contents.facts):
            return self.hint_for_watched_run
        if feed.live and feed.step == 0:
            return "The run is starting…" if feed.worker or feed.status else "Opening the run…"
        if feed.step == 0:
            return "The run ended before its first step."
        if self._playback.rewound_to is not None:
            return "The run had recorded nothing for this view by this step."
        return self.hint_for_run(feed.live)

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        if self._built:
            self.restyle()
            self.refresh()

    def _prepare_soon(self) -> None:
        self._redraws.request(self.prepare)

    def _on_playback(self, tables: set[str] | None) -> None:
        self.show_run(self._playback.contents)
        if touches(tables, self.table_prefixes):
            self._redraws.request(self.refresh)
        elif not self.shows_data:
            self.hint.say(self._why_empty())

    def _on_evidence(self, metric: str, first_step: int, last_step: int) -> None:
        """Only one view shows evidence at a time, so the others drop theirs."""
        had_evidence = self.evidence is not None
        self.evidence = None
        if self.shows_metric(metric):
            self.evidence = Evidence(metric, first_step, last_step)
            if self._playback.step < last_step:
                self._playback.rewind(None)
            self._navigation.show_panel(self.panel_title)
            if self.has_data():
                self.prepare()
                self.point_to(self.evidence)
        if had_evidence or self.evidence is not None:
            self.refresh()

"""The base class of the monitor's views."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from app.state.playback import touches
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.theme import LIGHT, Theme
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.contents import RunContents


class View(QStackedWidget):
    """Draws the run on show, or a hint while that run has nothing for it."""

    table_prefixes: tuple[str, ...]
    """It is redrawn when a table whose name starts with one of these gets new rows."""

    hint_for_watched_run = ""
    """Replaces the hint, whose advice is about the engine, while a watched run is on show."""

    def __init__(self, workbench: Workbench, hint: str) -> None:
        super().__init__()
        self._hint = hint
        self.contents = RunContents()
        self.theme = LIGHT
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

    def has_data(self) -> bool:
        return any(name.startswith(self.table_prefixes) for name in self.contents.tables)

    @property
    def shows_data(self) -> bool:
        return self.currentWidget() is not self.hint

    def show_run(self, contents: RunContents) -> None:
        # Rewound contents share their facts with the whole run's.
        if self._built and contents.facts is not self.contents.facts:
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
            is_watched = watched_script(self.contents.facts) is not None
            if self.hint_for_watched_run:
                self.hint.say(self.hint_for_watched_run if is_watched else self._hint)
            self.setCurrentWidget(self.hint)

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

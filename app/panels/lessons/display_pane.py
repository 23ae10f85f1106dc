"""What the player shows beside its text: the network and data, the code, the curves, the view."""

from copy import copy
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor, QTextOption
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QVBoxLayout, QWidget

from app.panels.lessons.race_view import RaceView
from app.panels.lessons.setup_view import SetupView
from app.state.lesson_play import LessonPlay, Race, Stage
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.code_view import CodeView
from app.widgets.lesson_view import LessonView
from app.widgets.theme import Theme
from workbench_core.errors import TrickbenchError
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.views.base import Scene, View, view_of
from workbench_core.lessons.views.drawing import live_scene
from workbench_core.lessons.words import ENGLISH
from workbench_core.spec.protocol.demonstrations import Frame
from workbench_core.store.contents import RunContents
from workbench_core.studies.figures.style import Style


class DisplayPane(QWidget):
    """Each stage has a few pages, which are named by the keys of their words.

    The first is shown at once, and `turn_page` leads through the others.
    """

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._races = workbench.races
        self._words = ENGLISH
        self._pages = ["code"]
        self.page = "code"
        self._race: Race | None = None
        self._view: View | None = None
        self._coded_round: Round | None = None
        self._screen: object = None
        self._shows_view = False
        self._setup_round: Round | None = None
        self._is_writing_code = False
        self.setup = SetupView()
        self.race = RaceView()
        self.view = LessonView(workbench.drawing)
        self.caption = Note(tone="plain")
        self.code = CodeView("The lesson's code")
        self.output = CodeView("The code's output", coloured=False)
        self._lay_out()

    def _lay_out(self) -> None:
        for view in (self.code, self.output):
            view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            view.setLineWrapMode(QPlainTextEdit.LineWrapMode.WidgetWidth)
            view.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
            view.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        self.race.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        self._listing = QWidget()
        listing = QVBoxLayout(self._listing)
        listing.setContentsMargins(0, 0, 0, 0)
        listing.addWidget(self.caption)
        listing.addWidget(self.code, 5)
        listing.addWidget(self.output, 2)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        shares = {self.setup: 1, self._listing: 46, self.race: 46, self.view: 54}
        for widget, share in shares.items():
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            column.addWidget(widget, share)

    @property
    def next_page(self) -> str | None:
        """The page that `turn_page` would show, if there is another."""
        if len(self._pages) == 1:
            return None
        return self._pages[(self._pages.index(self.page) + 1) % len(self._pages)]

    @property
    def is_busy(self) -> bool:
        """Whether something on the page has yet to be drawn."""
        if self.page == "network":
            return self.setup.setup is None
        return self.view.is_busy or (self.page == "code" and self._is_writing_code)

    def set_theme(self, theme: Theme) -> None:
        self.race.set_theme(theme)
        self.view.set_theme(theme)
        self.setup.set_theme(theme)
        if theme.points:
            size = theme.points * 0.8
            self.setStyleSheet(f"QLabel {{ font-size: {size:.1f}pt; }}")
            self.race.set_theme(replace(theme, points=round(size), stroke=theme.stroke * 0.8))
        else:
            self.setStyleSheet("")

    def forget(self) -> None:
        """Has the next stage shown afresh, since it is of another lesson."""
        self._screen = self._setup_round = self._coded_round = None

    def turn_page(self) -> None:
        self.page = self.next_page or self.page
        self._show_page()

    def show_stage(self, play: LessonPlay) -> None:
        self._words = play.lesson.words
        race = play.shown_race
        has_ended = race is not None and race.result is not None
        screen = play.round_index, play.stage, play.page_index, race, has_ended
        if screen == self._screen:
            return
        self._screen = screen
        if race is not self._race:
            self.view.clear()
            self._race = race
            self._view = view_of(race.round) if race else None
            if race is not None:
                self.race.begin(race.round, self._words, race.runs)
        if race is None and not play.round.options.demonstration:
            self._show_setup(play.round)
        frame = None
        if race is not None and race.result is not None and race.result.frames:
            frame = race.result.frames[play.page_index if play.stage is Stage.PAGES else -1]
        self._show_listing(race.round if race else play.round, frame)
        self._shows_view = self._view is not None and (has_ended or self._is_view_live)
        if has_ended:
            self.race.draw()
            self._draw_view(frame)
        self._pages = self._pages_for(play.round)
        self.page = self._pages[0]
        self._show_page()

    def show_new_records(self) -> None:
        self.race.draw_soon()
        if self._is_view_live:
            self._draw_view()

    @property
    def _is_view_live(self) -> bool:
        """Drawing takes CPU time, so it waits while a race is timed."""
        if self._view is None or self._race is None:
            return False
        round = self._race.round
        return self._view.is_live and not round.timed and not round.options.demonstration

    def _pages_for(self, round: Round) -> list[str]:
        is_alone = self._shows_view and self._view is not None and self._view.stands_alone
        if round.options.demonstration:
            return ["figure", "code"] if is_alone else ["code"]
        if self._race is None:
            return ["network", "code"]
        return ["figure", "code", "curves"] if is_alone else ["curves", "code"]

    def _show_page(self) -> None:
        is_first = self.page == self._pages[0]
        self.setup.setVisible(self.page == "network")
        self._listing.setVisible(self.page == "code")
        self.race.setVisible(self.page == "curves")
        self.view.setVisible(self._shows_view and is_first)
        self._scroll_to_marked_lines()

    def _draw_view(self, frame: Frame | None = None) -> None:
        if self._view is None or self._race is None:
            return
        round, result, words = self._race.round, self._race.result, self._words
        runs = [_snapshot(run) for run in self._race.runs]

        def make(style: Style, colours: tuple[str, ...]) -> Scene:
            if result is None:
                return live_scene(round, runs, style, words, colours)
            scene = live_scene(round, runs, style, words, colours, result.replies)
            return replace(scene, figures=result.figures, frame=frame)

        self.view.show_view(self._view, make, words, live=result is None)

    def _show_setup(self, round: Round) -> None:
        if round is not self._setup_round:
            self._setup_round = round
            self.setup.begin(round, self._words)
            self._races.fetch_setup(round, self.setup.show_setup)

    def _show_listing(self, round: Round, frame: Frame | None) -> None:
        if frame is not None:
            self._coded_round = None
            self._show_code(frame.title, frame.code, "" if round.options.view else frame.output)
            self.code.mark(frame.marked)
        elif round is not self._coded_round:
            self._coded_round = round
            self._show_code(self._words.say("loading"))
            self._is_writing_code = True
            self._races.write_code(round, lambda code: self._show_difference(round, code))

    def _show_difference(self, round: Round, difference: str | TrickbenchError) -> None:
        if round is not self._coded_round:
            return
        words = self._words
        if isinstance(difference, TrickbenchError):
            self._show_code(words.say("code_missing", reason=difference))
        elif round.options.demonstration:
            self._show_code(words.say("code_to_come"), difference)
        elif not difference:
            self._show_code(words.say("code_same"))
        else:
            first, second = (arm.name for arm in round.arms)
            self._show_code(words.say("code_differs", first=first, second=second), difference)
            lines = difference.split("\n")
            removed = [number for number, line in enumerate(lines) if line.startswith("-")]
            added = [number for number, line in enumerate(lines) if line.startswith("+")]
            self.code.mark(added, others=removed)

    def _show_code(self, caption: str, code: str = "", output: str = "") -> None:
        self._is_writing_code = False
        self.caption.say(caption)
        self.code.setPlainText(code)
        self.code.mark(())
        self.output.setPlainText(output)
        self.output.setVisible(bool(output))

    def _scroll_to_marked_lines(self) -> None:
        """Above a view, a demonstration's code may not fit as a whole."""
        if self._coded_round is not None or not self.code.marked:
            return
        if layout := self.layout():
            layout.activate()
        for line in (self.code.marked[-1], self.code.marked[0]):
            self.code.setTextCursor(QTextCursor(self.code.document().findBlockByNumber(line)))
            self.code.ensureCursorVisible()


def _snapshot(run: RunContents) -> RunContents:
    """The records so far, for another thread to read while more arrive. No array is copied."""
    snapshot = RunContents()
    snapshot.facts = dict(run.facts)
    snapshot.tables = {name: copy(table) for name, table in run.tables.items()}
    return snapshot

"""Opens lessons in the player, and holds the Lessons menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QStackedWidget

from app.shell.prompts import ask_for_trust
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import InputError
from workbench_core.spec.catalog import bundled

if TYPE_CHECKING:
    from app.panels.lessons.authoring import Authoring
    from app.panels.lessons.player import Player
    from app.shell.window import MainWindow
    from workbench_core.lessons.lesson import Round


class Classroom(QObject):
    """The player is imported and built with the first lesson, so that the window opens sooner."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._theme = window, LIGHT
        self._path: Path | None = None
        self._authoring: Authoring | None = None
        self.player: Player | None = None
        self.page = QStackedWidget()
        self.page.setProperty("presented", True)
        self.page.setProperty("page", True)
        self.page.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._while_playing: list[QAction] = []
        self.menu = QMenu("&Lessons", window)
        self._fill_menu()

    @property
    def racing(self) -> bool:
        return self.player is not None and self.player.racing

    @property
    def authoring(self) -> "Authoring":
        from app.panels.lessons.authoring import Authoring

        self._authoring = self._authoring or Authoring(self._window)
        return self._authoring

    def open(self, path: Path) -> bool:
        from app.panels.lessons.player import Player
        from workbench_core.lessons.files import load_lesson

        try:
            lesson = load_lesson(path)
        except InputError as error:
            self._window.banner.say(str(error))
            return False
        if not all(ask_for_trust(self._window, each) for each in lesson.experiments):
            return False
        if self.player is None:
            self.player = Player(lesson, self._may_race)
            self.player.set_theme(self._theme)
            self.player.finished.connect(self._after_the_lesson)
            self.page.addWidget(self.player)
        self._path = path
        self._window.banner.say("")
        self.player.open(lesson)
        self._window.docks.switch("Lesson")
        self.follow_workspace()
        return True

    def follow_workspace(self) -> None:
        """The player's keys are single letters, which other workspaces need for themselves."""
        playing = self._window.docks.workspace == "Lesson"
        for action in self._while_playing:
            action.setEnabled(playing)
        self.resume.setEnabled(self.player is not None and not playing)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self.player is not None:
            self.player.set_theme(theme)

    def shut_down(self) -> None:
        for part in (self.player.racer if self.player else None, self._authoring):
            if part is not None:
                part.shut_down()

    def _fill_menu(self) -> None:
        course = self.menu.addMenu("&Open a lesson")
        for number, (path, title) in enumerate(bundled.lesson_titles().items(), 1):
            course.addAction(f"{number}. {title}", partial(self.open, path))
        self.resume = self.menu.addAction("&Back to the lesson", partial(self._switch, "Lesson"))
        self.resume.setShortcut("Ctrl+4")
        self.resume.setEnabled(False)
        self.menu.addSeparator()
        self._add("&Go on", lambda p: p.go_on(), "Space", "Right", "PgDown")
        self._add("Go bac&k", lambda p: p.go_back(), "Left", "PgUp")
        for choice in range(3):
            self._add(f"Predict answer &{choice + 1}", partial(_predict, choice), str(choice + 1))
        self._add("Show the &code, or the curves", lambda p: p.switch_view(), "C")
        self.menu.addSeparator()
        for text, do in (
            ("Show the {} arm's run in the monitor", self._show_run),
            ("Edit the {} arm as an experiment", self._adopt),
            ("Attach a run to the {} arm…", self._attach),
        ):
            for side, arm in enumerate(("first", "second")):
                self._add(text.format(arm), partial(do, side))
        self._add("Save this lesson &as…", lambda p: self.authoring.save(p.lesson))
        self.save_comparison = self.menu.addAction(
            "&Save the comparison as a lesson…", lambda: self.authoring.save_comparison()
        )

    def _add(self, text: str, do: Callable[["Player"], object], *keys: str) -> None:
        action = self.menu.addAction(text, lambda: self.player and do(self.player))
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setEnabled(False)
        self._while_playing.append(action)

    def _switch(self, workspace: str) -> None:
        self._window.docks.switch(workspace)

    def _attach(self, side: int, player: "Player") -> None:
        self.authoring.attach(player, side)

    def _show_run(self, side: int, player: "Player") -> None:
        if player.result is None or not player.result.paths:
            self._window.banner.say("There is no run to show until a race has ended.")
        else:
            self._window.files.open(player.result.paths[side])

    def _adopt(self, side: int, player: "Player") -> None:
        arm = player.round.arms[side]
        experiment = arm.experiment.with_values({"name": f"{player.lesson.title}: {arm.name}"})
        if self._window.files.adopt(experiment, None):
            self._switch("Monitor")

    def _may_race(self, round: "Round") -> bool:
        return self._window.can_train() and (not round.timed or self._window.can_benchmark())

    def _after_the_lesson(self) -> None:
        assert self.player is not None
        self.player.racer.rest()
        self._window.start.offer_lesson_after(self._path)
        self._switch("Start")


def _predict(choice: int, player: "Player") -> None:
    player.predict(choice)

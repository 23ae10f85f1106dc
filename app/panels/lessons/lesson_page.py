"""The page that plays lessons, and the Lessons menu."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QStackedWidget

from app.panels.lessons.course_menu import CourseMenu
from app.panels.lessons.keyboards import latin_key
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import InputError

if TYPE_CHECKING:  # These are imported on first use, so that the window opens sooner.
    from app.panels.lessons.authoring import Authoring
    from app.panels.lessons.handout_dialog import HandoutDialog
    from app.panels.lessons.player import Player
    from app.panels.lessons.student_answers import StudentAnswers


class LessonPage(QStackedWidget):
    """Holds the player, which is built when the first lesson is opened."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self._path: Path | None = None
        self.player: Player | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._player_actions: list[QAction] = []
        self.menu = QMenu("&Lessons")
        self._fill_menu()
        workbench.navigation.switched.connect(self._enable_actions)
        workbench.navigation.lesson_requested.connect(self.open)
        workbench.course.save_answers_requested.connect(self._save_answers)
        workbench.navigation.save_as_lesson_requested.connect(self._save_comparison)

    @cached_property
    def authoring(self) -> "Authoring":
        from app.panels.lessons.authoring import Authoring

        return Authoring(self._workbench, self)

    @cached_property
    def handout_dialog(self) -> "HandoutDialog":
        from app.panels.lessons.handout_dialog import HandoutDialog

        return HandoutDialog(self._workbench, self)

    @cached_property
    def answers(self) -> "StudentAnswers":
        from app.panels.lessons.student_answers import StudentAnswers

        return StudentAnswers(self._workbench, self)

    def open(self, path: Path) -> None:
        from app.panels.lessons.player import Player
        from workbench_core.lessons.files import load_lesson

        workbench = self._workbench
        try:
            lesson = load_lesson(path)
        except InputError as error:
            workbench.notices.say(str(error))
            return
        if not all(workbench.checks.is_trusted(experiment) for experiment in lesson.experiments):
            return
        if self.player is None:
            self.player = Player(workbench, lesson)
            self.player.set_theme(self._theme)
            self.player.finished.connect(self._on_finished)
            self.addWidget(self.player)
        self._path = path
        workbench.notices.say("")
        self.answers.follow(self.player, path, lesson)
        self.player.open(lesson)
        workbench.navigation.switch("Lesson")
        self._enable_actions()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """On a keyboard without Latin letters, a shortcut works by the place of its key."""
        if key := latin_key(event):
            for action in self._player_actions:
                if action.isEnabled() and QKeySequence(key) in action.shortcuts():
                    action.trigger()
                    return
        super().keyPressEvent(event)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        if self.player is not None:
            self.player.set_theme(theme)

    def _enable_actions(self) -> None:
        """The player's shortcuts are single keys, which other workspaces need for themselves."""
        playing = self._workbench.navigation.workspace == "Lesson"
        for action in self._player_actions:
            action.setEnabled(playing)
        self.resume.setEnabled(self.player is not None and not playing)

    def _fill_menu(self) -> None:
        self.menu.addMenu(CourseMenu(self._workbench, self.menu))
        show_lesson = partial(self._workbench.navigation.switch, "Lesson")
        self.resume = add_action(self.menu, "&Back to the lesson", show_lesson, "Ctrl+6")
        self.resume.setEnabled(False)
        self._add_answers_menu()
        self.menu.addSeparator()
        add = self._add_player_action
        add("&Go on", lambda player: player.go_on(), "Space", "Right", "PgDown")
        add("Go bac&k", lambda player: player.go_back(), "Left", "PgUp")
        for choice in range(3):
            add(f"Predict answer &{choice + 1}", partial(_predict, choice), str(choice + 1))
        add("Show the &code, or the curves", lambda player: player.switch_view(), "C")
        add("&Race again", lambda player: player.play.race_again(), "R")
        add("&Try it yourself", lambda player: player.play.show_knob(), "K")
        add("Turn the knob &up", lambda player: player.nudge_knob(1), "Up")
        add("Turn the knob &down", lambda player: player.nudge_knob(-1), "Down")
        self.menu.addSeparator()
        for text, callback in (
            ("Show the {} arm's run in the monitor", self._show_run),
            ("Edit the {} arm as an experiment", self._edit_arm),
            ("Attach a run to the {} arm…", self._attach_run),
        ):
            for side, ordinal in enumerate(("first", "second")):
                add(text.format(ordinal), partial(callback, side))
        add("Save this lesson &as…", lambda player: self.authoring.save(player.lesson))
        add("E&xport as a handout…", self._export_handout)
        add_action(self.menu, "&Save the comparison as a lesson…", self._save_comparison)

    def _add_answers_menu(self) -> None:
        self.menu.addSeparator()
        add_action(self.menu, "Sa&ve my answers…", self._save_answers)
        more = self.menu.addMenu("M&y name and answers")
        add_action(more, "&Change my name…", lambda: self.answers.change_name())
        add_action(more, "&Forget my answers…", lambda: self.answers.forget())
        request_tally = self._workbench.course.tally_requested.emit
        add_action(self.menu, "Ta&lly a folder of answers…", request_tally)

    def _save_answers(self) -> None:
        self.answers.save()

    def _add_player_action(
        self, text: str, callback: Callable[["Player"], None], *keys: str
    ) -> None:
        def call_with_player() -> None:
            if self.player is not None:
                callback(self.player)

        action = add_action(self.menu, text, call_with_player)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setEnabled(False)
        self._player_actions.append(action)

    def _export_handout(self, player: "Player") -> None:
        self.handout_dialog.open_for(player.lesson, player.results)

    def _save_comparison(self) -> None:
        self.authoring.save_comparison()

    def _attach_run(self, side: int, player: "Player") -> None:
        self.authoring.attach(player, side)

    def _show_run(self, side: int, player: "Player") -> None:
        race = player.play.shown_race
        result = race.result if race else player.result
        if result is None or not result.paths:
            self._workbench.notices.say("There is no run to show until a race has ended.")
        else:
            self._workbench.files.open(result.paths[side])

    def _edit_arm(self, side: int, player: "Player") -> None:
        arm = player.round.arms[side]
        name = f"{player.lesson.title}: {arm.name}"
        self._workbench.files.adopt(arm.experiment.with_values({"name": name}))

    def _on_finished(self) -> None:
        self._workbench.races.release_processes()
        self._workbench.navigation.lesson_finished.emit(self._path)
        self._workbench.navigation.switch("Start")


def _predict(choice: int, player: "Player") -> None:
    player.predict(choice)

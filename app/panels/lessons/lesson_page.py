"""The page that plays lessons, and the Lessons menu."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QStackedWidget

from app.panels.lessons.course_menu import CourseMenu
from app.panels.lessons.editor.menu import add_writing_entries
from app.panels.lessons.keyboards import latin_key
from app.state.navigation import LESSON_EDITOR
from app.state.notices import Notice, NoticeAction
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.theme import LIGHT, Theme
from workbench_core.errors import InputError

if TYPE_CHECKING:  # These are imported on first use, so that the window opens sooner.
    from app.panels.lessons.authoring import Authoring
    from app.panels.lessons.handout_dialog import HandoutDialog
    from app.panels.lessons.player import Player
    from app.panels.lessons.student_answers import StudentAnswers
    from workbench_core.lessons.lesson import Lesson


class LessonPage(QStackedWidget):
    """Holds the player, which is built when the first lesson is opened."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._theme = LIGHT
        self._path: Path | None = None
        """The file of the lesson in the player. None for a draft that is being tried out."""
        self.player: Player | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._player_actions: list[QAction] = []
        self.menu = QMenu("&Lessons")
        self._fill_menu()
        workbench.navigation.switched.connect(self._enable_actions)
        workbench.navigation.lesson_requested.connect(self.open)
        workbench.course.save_answers_requested.connect(self._save_answers)
        workbench.navigation.try_lesson_requested.connect(self._try_out)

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
        from workbench_core.lessons.files import load_lesson

        try:
            lesson = load_lesson(path)
        except InputError as error:
            self._workbench.notices.say(str(error))
        else:
            self._play(lesson, path)

    def _try_out(self, lesson: "Lesson", round_index: int) -> None:
        if self._play(lesson, None, round_index):
            back = partial(self._workbench.navigation.switch, LESSON_EDITOR)
            text = "This is your draft. Finishing it, or Ctrl+8, leads back to the editor."
            actions = (NoticeAction("Back to the editor", back),)
            self._workbench.notices.post(Notice(text, tone="info", actions=actions, fades=True))

    def _play(self, lesson: "Lesson", path: Path | None, round_index: int = 0) -> bool:
        """False if the user does not trust the lesson's code."""
        from app.panels.lessons.player import Player

        workbench = self._workbench
        if not all(workbench.checks.is_trusted(experiment) for experiment in lesson.experiments):
            return False
        if self.player is None:
            self.player = Player(workbench, lesson)
            self.player.set_theme(self._theme)
            self.player.finished.connect(self._on_finished)
            self.player.round_concluded.connect(self._tell_the_editor)
            self.addWidget(self.player)
        self._path = path
        workbench.notices.say("")
        self.answers.follow(self.player, path, lesson)
        self.player.open(lesson, round_index)
        workbench.navigation.switch("Lesson")
        self._enable_actions()
        return True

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
        for action in self._actions_on_the_file:  # These are wanted after Finish, too.
            action.setEnabled(self.player is not None)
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
        self._actions_on_the_file = [
            add("Save this lesson &as…", lambda player: self.authoring.save(player.lesson)),
            add("E&xport as a handout…", self._export_handout),
        ]
        self.menu.addSeparator()
        add_writing_entries(
            self.menu, self, self._workbench, lambda text: add(text, self._edit_lesson)
        )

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
    ) -> QAction:
        def call_with_player() -> None:
            if self.player is not None:
                callback(self.player)

        action = add_action(self.menu, text, call_with_player)
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setEnabled(False)
        self._player_actions.append(action)
        return action

    def _export_handout(self, player: "Player") -> None:
        self.handout_dialog.open_for(player.lesson, player.results)

    @property
    def _plays_the_draft(self) -> bool:
        """Whether the lesson in the player is the one that is open in the editor."""
        if self._path is not None or self.player is None:
            return False
        return self.player.lesson.folder == self._workbench.lesson_draft.folder

    def _tell_the_editor(self, round_index: int) -> None:
        if self.player is not None and self._plays_the_draft:
            self._workbench.lesson_draft.note_result(self.player.results[round_index])

    def _edit_lesson(self, player: "Player") -> None:
        if self._plays_the_draft:
            self._workbench.navigation.switch(LESSON_EDITOR)
        else:
            self._workbench.navigation.edit_lesson_requested.emit(player.lesson)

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
        navigation = self._workbench.navigation
        if self._path is not None:
            navigation.lesson_finished.emit(self._path)
        navigation.switch(LESSON_EDITOR if self._plays_the_draft else "Start")


def _predict(choice: int, player: "Player") -> None:
    player.predict(choice)

"""The player's column of text: the question, a demonstration's page, the conclusion or the knob."""

from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPushButton, QSlider, QWidget

from app.panels.lessons.figure_table import FigureTable, Row
from app.state.lesson_play import LessonPlay, Stage
from app.widgets.basic import Note, ScrollingPanel, escape_mnemonics
from app.widgets.code_view import CodeView
from app.widgets.lesson_text import LessonText
from app.widgets.theme import LIGHT, Theme
from workbench_core.lessons import tries
from workbench_core.lessons.lesson_options import SIDES
from workbench_core.lessons.result import Result, answer_labels
from workbench_core.lessons.words import has_right_to_left_letters, isolated

_PAGE_POINTS = 12
"""The size of the type outside presentation mode."""
_SMALL_TYPE = 0.82
_SCALES = 1, 0.94, 0.88, 0.82, 0.76
"""A text that does not fit is tried in these sizes, and only then scrolls."""
_FITTING_DELAY_MS = 20
_MOST_OUTPUT_LINES = 10


class TextPane(ScrollingPanel):
    """Shows the text of whichever stage the play is at."""

    chosen = Signal(int)
    """The index of the answer that was clicked."""
    turned = Signal(int)
    """The index of the value to which the knob was moved."""

    def __init__(self) -> None:
        super().__init__()
        self._theme = LIGHT
        self._scale_index = 0
        self._size_when_shrunk = self.size()
        self._screen: object = None
        self.text = LessonText()
        self.question = LessonText(tone="question")
        self.choices = [QPushButton(autoDefault=True) for _ in range(3)]
        self.headline = Note(tone="question")
        self.guess = Note(tone="good")
        self.disagreement = Note(tone="caution")
        self.explanation = LessonText()
        self.narration = Note(tone="plain")
        self.output = CodeView("The code's output", coloured=False)
        self.setting = Note(tone="question")
        self.knob = QSlider(Qt.Orientation.Horizontal)
        self.table = FigureTable()
        self.problems = Note(tone="caution")
        self.footnotes = Note()
        self.error = Note(tone="error")
        self._parts: list[QWidget] = [
            self.text,
            self.question,
            *self.choices,
            self.headline,
            self.guess,
            self.disagreement,
            self.explanation,
            self.narration,
            self.output,
            self.setting,
            self.knob,
            self.table,
            self.problems,
            self.footnotes,
            self.error,
        ]
        self._lay_out()
        self._fitting = QTimer(self, singleShot=True, interval=_FITTING_DELAY_MS)
        self._fitting.timeout.connect(self._shrink_to_fit)
        self.verticalScrollBar().rangeChanged.connect(lambda: self._fitting.start())

    def _lay_out(self) -> None:
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(8)
        for part in self._parts:
            self.column.addWidget(part)
        self.column.addStretch()
        for note in (self.disagreement, self.problems, self.footnotes):
            note.setProperty("small", True)
        for number, button in enumerate(self.choices):
            button.setObjectName("choice")
            button.setCheckable(True)
            button.setMinimumWidth(100)
            button.clicked.connect(partial(self._choose, number))
        self.output.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        self.output.setLineWrapMode(CodeView.LineWrapMode.WidgetWidth)
        self.knob.setTickPosition(QSlider.TickPosition.TicksBelow)
        self.knob.setPageStep(1)
        self.knob.setMinimumHeight(30)
        self.knob.valueChanged.connect(self.turned)

    @property
    def scale(self) -> float:
        """How much the type has been shrunk, so that the text fits."""
        return _SCALES[self._scale_index]

    @property
    def is_settled(self) -> bool:
        return not self._fitting.isActive()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.table.set_theme(theme)
        self._set_scale(0)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._scale_index and self.size() != self._size_when_shrunk:
            self._set_scale(0)

    def forget(self) -> None:
        """Has the next stage shown afresh, since it is of another lesson."""
        self._screen = None

    def show_stage(self, play: LessonPlay) -> None:
        screen = play.round_index, play.stage, play.page_index
        if screen != self._screen:
            self._screen = screen
            for part in self._parts:
                part.hide()
            self.verticalScrollBar().setValue(0)
            if self._scale_index:
                self._set_scale(0)
        self.question.setProperty("small", play.stage is not Stage.QUESTION)
        self.question.style().polish(self.question)
        match play.stage:
            case Stage.QUESTION:
                self._show_question(play)
            case Stage.PAGES:
                self._show_page(play)
            case Stage.CONCLUSION:
                self._show_conclusion(play)
            case Stage.KNOB:
                self._show_knob(play)
        self.error.say(play.error)
        self._fitting.start()

    def _show_question(self, play: LessonPlay) -> None:
        lesson, round = play.lesson, play.round
        opening = lesson.text if play.round_index == 0 else ""
        self.text.show_text(lesson, "\n\n".join(filter(None, (opening, round.options.text))))
        self.question.show_text(lesson, round.options.question)
        labels = answer_labels(round, lesson.words)
        for number, (answer, label) in enumerate(labels.items()):
            if self.isRightToLeft() or has_right_to_left_letters(label):
                label = isolated(label)
            button = self.choices[number]
            name_button(button, f"{number + 1}   {label}")
            button.setStyleSheet("text-align: right;" if self.isRightToLeft() else "")
            button.setChecked(answer == play.guesses.get(play.round_index))
            button.setEnabled(play.can_guess)
            button.show()

    def _show_page(self, play: LessonPlay) -> None:
        assert play.result is not None
        frame = play.result.frames[play.page_index]
        self.question.show_text(play.lesson, play.round.options.question)
        self.narration.say(frame.text)
        if play.round.options.view and frame.output:  # The view has taken the output's room.
            self.output.setPlainText(frame.output)
            self.output.fit(_MOST_OUTPUT_LINES)
            self.output.show()

    def _show_conclusion(self, play: LessonPlay) -> None:
        lesson, result = play.lesson, play.result
        assert result is not None
        words = lesson.words
        self.question.show_text(lesson, play.round.options.question)
        self.headline.say(result.headline(words))
        guess = play.guesses.get(play.round_index)
        if guess is None or result.answer is None:
            self.guess.say("")
        elif guess == result.answer:
            self.guess.say(f"✔ {words.say('guess_right')}", "good")
        else:
            label = answer_labels(play.round, words)[guess]
            self.guess.say(f"✘ {words.say('guess_wrong', guess=label)}", "error")
        self.disagreement.say(result.disagreement(words))
        self.explanation.show_text(lesson, play.round.options.explanation)
        rows = [
            Row(result.title_of(name, words), result.formatted(name, words), is_main=number == 0)
            for number, name in enumerate(result.figures)
        ]
        self.table.show_rows([arm.name for arm in play.round.arms], rows)
        problems = [*result.problems(words), *result.describe_failed_checks(words)]
        self.problems.say("\n".join(problems))
        self.footnotes.say("\n".join(result.footnotes(words)))

    def _show_knob(self, play: LessonPlay) -> None:
        round, words, knob = play.round, play.lesson.words, play.round.knob
        assert knob is not None and play.result is not None
        names = tries.value_names(round, words)
        label = tries.knob_label(round)
        self.headline.say(words.say("knob"))
        self.explanation.show_text(play.lesson, knob.hint)
        self.setting.say(words.say("knob_arm", label=label, value=names[play.knob_index]))
        self.knob.blockSignals(True)
        self.knob.setRange(0, len(names) - 1)
        self.knob.setValue(play.knob_index)
        self.knob.blockSignals(False)
        self.knob.setAccessibleName(label)
        self.knob.setEnabled(play.can_turn_knob)
        self.knob.show()
        self._show_tries(play, names)
        shown = play.tried.get(play.knob_index)
        self.problems.say("\n".join(shown.problems(words)) if shown else "")

    def _show_tries(self, play: LessonPlay, names: list[str]) -> None:
        """One row for each value that has been raced, with the figure that settles the round."""
        round, words, knob, original = play.round, play.lesson.words, play.round.knob, play.result
        assert knob is not None and original is not None
        name = round.options.measure

        def figures(result: Result) -> list[str]:
            texts = result.formatted(name, words)
            for side, figure in enumerate(result.figures[name]):
                if figure is None and result.errors[side]:
                    texts[side] = words.say("try_failed")
            return texts

        rows = []
        if not any(result is original for result in play.tried.values()):
            rows.append(Row(words.say("knob_original"), figures(original)))
        for index, result in sorted(play.tried.items()):
            rows.append(Row(names[index], figures(result), is_main=index == play.knob_index))
        heads = [
            words.say("knob_yours") if knob.arm == side else arm.name
            for side, arm in zip(SIDES, round.arms, strict=True)
        ]
        self.table.show_rows(heads, rows, corner=original.title_of(name, words))
        if knob.arm == "both":
            self.footnotes.say(words.say("knob_changes_both"))
        else:
            arm = round.arms[SIDES.index(knob.arm)]
            self.footnotes.say(words.say("knob_changes", arm=arm.name))

    def _shrink_to_fit(self) -> None:
        overflows = self.isVisible() and self.verticalScrollBar().maximum() > 0
        if overflows and self._scale_index + 1 < len(_SCALES):
            self._set_scale(self._scale_index + 1)

    def _set_scale(self, index: int) -> None:
        self._scale_index = index
        self._size_when_shrunk = self.size()
        points = (self._theme.points or _PAGE_POINTS) * self.scale
        self.setStyleSheet(
            f"QLabel, QPushButton {{ font-size: {points:.1f}pt; }}"
            f'QLabel[small="true"] {{ font-size: {points * _SMALL_TYPE:.1f}pt; }}'
        )
        self._fitting.start()

    def _choose(self, number: int, *_: object) -> None:
        self.chosen.emit(number)


def name_button(button: QPushButton, text: str) -> None:
    """A styled button sets its text from left to right, whatever its own direction is."""
    if button.isRightToLeft():
        text = f"\N{RIGHT-TO-LEFT ISOLATE}{text}\N{POP DIRECTIONAL ISOLATE}"
    button.setText(escape_mnemonics(text))

"""Shows a round's texts as the student will read them, before the race and after it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QTabWidget

from app.state.lesson_writing import LessonWriting
from app.widgets.basic import Note, ScrollingPanel, escape_mnemonics
from app.widgets.lesson_text import LessonText
from workbench_core.lessons import drafting
from workbench_core.lessons.draft_checks import text_setting
from workbench_core.lessons.draft_choices import choices_of
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.vocabulary import right_to_left


class Preview(QTabWidget):
    """The question screen and the conclusion screen, without their plots."""

    def __init__(self, writing: LessonWriting) -> None:
        super().__init__()
        self.setAccessibleName("Preview")
        self._writing = writing
        self._shown: dict[LessonText, object] = {}
        self.before = ScrollingPanel()
        self.after = ScrollingPanel()
        self.title = Note(tone="title")
        self.opening = LessonText()
        self.text = LessonText()
        self.question = LessonText(tone="question")
        self.choices = [QPushButton() for _ in range(3)]
        for button in self.choices:
            button.setObjectName("choice")
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            button.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            button.setMinimumWidth(60)  # A long name must not widen the preview.
        self.question_again = LessonText(tone="question")
        self.headline = Note(tone="measured")
        self.findings = Note(tone="")
        self.explanation = LessonText()
        self.hint = LessonText()
        before = (self.title, self.opening, self.text, self.question, *self.choices)
        after = (self.question_again, self.headline, self.findings, self.explanation, self.hint)
        for page, widgets, title in (
            (self.before, before, "Preview: question"),
            (self.after, after, "Preview: conclusion"),
        ):
            page.column.setSpacing(10)
            for widget in widgets:
                page.column.addWidget(widget)
            page.column.addStretch()
            self.addTab(page, title)

    def show_round(self, index: int) -> None:
        writing = self._writing
        round = writing.draft.rounds[index]
        lesson = text_setting(writing.draft, writing.experiment, writing.document.folder)
        direction = Qt.LayoutDirection.LeftToRight
        if right_to_left(lesson):
            direction = Qt.LayoutDirection.RightToLeft
        for page in (self.before, self.after):
            page.setLayoutDirection(direction)
        self.title.say(lesson.title)
        question = drafting.question_of(round)
        for widget, text in (
            (self.opening, lesson.text if index == 0 else ""),
            (self.text, round.text),
            (self.question, question),
            (self.question_again, question),
            (self.explanation, round.explanation),
            (self.hint, round.knob.hint),
        ):
            self._show_text(widget, lesson, text)
        self._show_choices(choices_of(round, lesson.words))
        if result := writing.result_of(round):
            self.headline.say(result.headline(lesson.words))
            self.findings.say("\n".join(result.findings(lesson.words)), "plain")
        else:
            self.headline.say("")
            self.findings.say("The measured answer and its figures will stand here.", "muted")

    def forget(self) -> None:
        """Draw every text afresh next time, since the pictures may be others."""
        self._shown.clear()

    def _show_text(self, widget: LessonText, lesson: Lesson, text: str) -> None:
        """Laying out formulas takes time, so only a text that has changed is drawn again."""
        if self._shown.get(widget) != (text, lesson.language):
            self._shown[widget] = (text, lesson.language)
            widget.show_text(lesson, text)

    def _show_choices(self, choices: dict[str, str]) -> None:
        labels = list(choices.values())
        for number, button in enumerate(self.choices):
            button.setVisible(number < len(labels))
            if number < len(labels):
                button.setText(escape_mnemonics(f"{number + 1}   {labels[number]}"))

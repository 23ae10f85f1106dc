"""The left side of the player: the text, the question with its choices, and the conclusion."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton

from app.widgets.basic import Note, ScrollingPanel, escape_mnemonics
from workbench_core.lessons.lesson import Answer, Lesson, Round
from workbench_core.lessons.result import Result


class TextPane(ScrollingPanel):
    """Shows a round's question, a demonstration's narration, or the conclusion."""

    chosen = Signal(int)
    """The index of the answer that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.text = Note(tone="plain")
        self.question = Note(tone="question")
        self.choices = [QPushButton(autoDefault=True) for _ in range(3)]
        self.headline = Note(tone="measured")
        self.findings = Note(tone="plain")
        self.remarks = Note()
        self.column.setContentsMargins(0, 0, 12, 0)
        self.column.setSpacing(10)
        for widget in (
            self.text,
            self.question,
            *self.choices,
            self.headline,
            self.findings,
            self.remarks,
        ):
            self.column.addWidget(widget)
        self.column.addStretch()
        for number, button in enumerate(self.choices):
            button.setObjectName("choice")
            button.setCheckable(True)
            button.setMinimumWidth(100)
            button.clicked.connect(partial(self._choose, number))

    def show_question(self, lesson: Lesson, round: Round) -> None:
        opening = lesson.text if round is lesson.rounds[0] else ""
        self.text.say("\n\n".join(filter(None, (opening, round.options.text))))
        self.question.say(round.options.question)
        texts = list(round.choices.values())
        for number, button in enumerate(self.choices):
            button.setVisible(number < len(texts))
            if number < len(texts):
                button.setText(escape_mnemonics(f"{number + 1}   {texts[number]}"))
        self.show_prediction(None, changeable=True)
        for note in (self.headline, self.findings, self.remarks):
            note.say("")

    def show_prediction(self, predicted: int | None, changeable: bool) -> None:
        for number, button in enumerate(self.choices):
            button.setChecked(number == predicted)
            button.setEnabled(changeable)

    def show_narration(self, text: str) -> None:
        self._make_room()
        self.findings.say(text, "plain")

    def show_conclusion(self, result: Result, predicted: Answer | None) -> None:
        self._make_room()
        headline = result.headline()
        if predicted and result.answer:
            if predicted == result.answer:
                headline += " As you predicted."
            else:
                headline += f" You said: {result.round.choices[predicted]}."
        self.headline.say(headline)
        self.findings.say("\n".join(result.findings()), "plain")
        self.remarks.say("\n".join(result.remarks()))

    def _make_room(self) -> None:
        """At 1280x720 in large type, the conclusion needs the whole column."""
        self.text.say("")
        for widget in (*self.choices, self.headline, self.remarks):
            widget.hide()

    def _choose(self, number: int, *_: object) -> None:
        self.chosen.emit(number)

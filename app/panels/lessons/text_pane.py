"""The left side of the player: the text, the question with its choices, and the conclusion."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton

from app.widgets.basic import Note, ScrollingPanel
from workbench_core.lessons.lesson import Answer, Lesson, Round
from workbench_core.lessons.result import Result


class Script(ScrollingPanel):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.text, self.question = Note(tone="plain"), Note(tone="question")
        self.choices = [QPushButton(autoDefault=True) for _ in range(3)]
        self.headline, self.findings = Note(tone="measured"), Note(tone="plain")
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

    def ask(self, lesson: Lesson, round: Round) -> None:
        opening = lesson.text * (round is lesson.rounds[0])
        self.text.say("\n\n".join(filter(None, (opening, round.asks.text))))
        self.question.say(round.asks.question)
        texts = list(round.choices.values())
        for number, button in enumerate(self.choices):
            button.setVisible(number < len(texts))
            if number < len(texts):
                button.setText(f"{number + 1}   {texts[number]}".replace("&", "&&"))
        self.mark(None, True)
        for note in (self.headline, self.findings, self.remarks):
            note.say("")

    def mark(self, predicted: int | None, open_to_change: bool) -> None:
        for number, button in enumerate(self.choices):
            button.setChecked(number == predicted)
            button.setEnabled(open_to_change)

    def narrate(self, text: str) -> None:
        self._clear()
        self.findings.say(text, "plain")

    def conclude(self, result: Result, predicted: Answer | None) -> None:
        self._clear()
        headline = result.headline()
        if predicted and result.answer:
            right = predicted == result.answer
            headline += (
                " As you predicted." if right else f" You said: {result.round.choices[predicted]}."
            )
        self.headline.say(headline)
        self.findings.say("\n".join(result.findings()), "plain")
        self.remarks.say("\n".join(result.remarks()))

    def complain(self, text: str) -> None:
        self.findings.say(text, "error")

    def _clear(self) -> None:
        """At 1280x720 in large type, the conclusion needs the whole column."""
        self.text.say("")
        for widget in (*self.choices, self.headline, self.remarks):
            widget.hide()

    def _choose(self, number: int, *_: object) -> None:
        self.chosen.emit(number)

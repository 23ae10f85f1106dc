"""The fields of the lesson as a whole: its opening, its shared experiment and its language."""

from PySide6.QtWidgets import QFormLayout, QHBoxLayout

from app.panels.lessons.editor.experiment_tools import ExperimentTools
from app.panels.lessons.editor.fields import LineField
from app.panels.lessons.editor.form import DraftForm
from app.state.lesson_writing import LessonWriting
from app.widgets.basic import Heading, Note
from workbench_core.lessons.draft_choices import words_of
from workbench_core.lessons.settings import describe_experiment

_LANGUAGES = ("en", "ar", "de", "es", "fa", "fr", "he", "hi", "ja", "ko", "pt", "ru", "tr", "zh")


class LessonForm(DraftForm):
    """The first page of the editor."""

    def __init__(self, writing: LessonWriting) -> None:
        super().__init__(writing)
        top = self.top
        self.add(top, "Title", ("title",), LineField("Title", "What the lesson is about"))
        hint = "One sentence for the start page, which gives no answer away"
        self.add(top, "Summary", ("summary",), LineField("Summary", hint))
        self.add_markdown(top, "Opening text", ("text",), "What the class reads first", 9)
        self._add_shared_experiment()
        self._add_language()
        self.column.addStretch()

    def _add_shared_experiment(self) -> None:
        self.tools = ExperimentTools(self.writing, lambda: "shared")
        line = QHBoxLayout()
        line.addWidget(Heading("Shared settings"), 1)
        for button in self.tools.buttons:
            line.addWidget(button)
        self.column.addLayout(line)
        self.shared = Note(tone="")
        self.column.addWidget(self.shared)
        self.add_problem(self.top, ("experiment",))
        self.column.addWidget(
            Note("In each round, two variants of this experiment race. They are called arms.")
        )

    def _add_language(self) -> None:
        section = self.add_fold("Language, and the player's own words")
        assert section.fold is not None
        self.words_fold = section.fold
        hint = "A tag, such as fa or ru. It sets the reading direction"
        self.add(
            section, "Language", ("language",), LineField("Language", hint, lambda: _LANGUAGES)
        )
        section.column.addWidget(
            Note("Type your own words beside the English ones. Keep any {name} as it is.")
        )
        self.add_problem(section, ("words",))
        self._words = QFormLayout()
        section.column.addLayout(self._words)
        self.words_fold.toggled.connect(lambda: self.refresh())

    def refresh(self) -> None:
        if self.words_fold.isChecked():  # There are many rows, so they are built only if wanted.
            self._list_words()
        super().refresh()
        if self.writing.is_checked:
            experiment = self.writing.checked.experiment
            self.shared.say(describe_experiment(experiment) if experiment else "")

    def _list_words(self) -> None:
        words = words_of(self.writing.draft, self.writing.checked.rounds.values())
        for key, english in words.items():
            if ("words", key) not in self.fields:
                field = LineField(english)
                label = Note(english, tone="")
                label.setFixedWidth(260)
                self._words.addRow(label, field)
                self.bind(english, ("words", key), field)
        for place, each in self.fields.items():
            if place[0] == "words":
                self._words.setRowVisible(each, place[1] in words)

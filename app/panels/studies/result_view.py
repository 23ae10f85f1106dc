"""The study on show: a sentence, a figure, and what can be done with it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSpinBox, QVBoxLayout, QWidget

from app.panels.studies.figure_view import FigureView
from app.panels.studies.result_text import ResultText, describe_state, result_text, seed_noun
from app.state.measured import keys_changed_since
from app.state.verdict_choices import in_the_forms_words
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Fold, Note, plain_tooltip
from app.widgets.saving import ask_to_save_figure
from app.widgets.table_view import TableView
from app.widgets.theme import Theme
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.verdict_settings import MOST_SEEDS
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts.wording import advised_seeds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNFINISHED = {
    "running": "This study is still running.",
    "stopped": "This study was stopped. What it had finished is kept.",
    "interrupted": "This study was interrupted. What it had finished is kept.",
}
_SCREEN_FONT_POINTS = 9


class ResultView(QWidget):
    """Shows the study that it is given, of any kind but a sweep."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self._study: Study
        self._row: int | None = None
        self._text = ResultText()
        self._drawn: object = None
        self.caption = Note()
        self.commands = Note()
        self.rows = Choice("Row of the ablation")
        self.rows.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        self.rows.activated.connect(self._select_row)
        self.moved_on = Note(tone="caution")
        self.reopen = _button("Open that experiment", self._reopen, "Put it into the forms.")
        self.ask_again = _button("Measure again", lambda: workbench.studies.ask_again(self._study))
        self.status = Note()
        self.resume = _button("Continue", lambda: workbench.studies.resume(self._study))
        self.headline = Note(tone="headline")
        self.scores = Note(tone="plain")
        self.figure = FigureView("Figure of the study", workbench.drawing, self._for_paper)
        self.limit = Note(tone="plain")
        self.more_seeds = QSpinBox(minimum=1, maximum=MOST_SEEDS)
        self.more_seeds.setAccessibleName("Seeds to add")
        self.add_seeds = _button(
            "Add seeds", self._add_seeds, "The interval allows for this further look."
        )
        self.notes = Note()
        self.apply = _button("Apply to the experiment", self._apply_tuning)
        self.copy_method = _button("Copy the method", self._copy_method, "A sentence for a paper.")
        self.save_figure = _button("Save the figure…", self._save_figure)
        self.as_lesson = _button(
            "Save as a lesson…", workbench.navigation.save_as_lesson_requested.emit
        )
        self.message = Note()
        self.table = TableView("Results of the study")
        self.table.setTabKeyNavigation(False)
        self.details = Fold("Details", self.table)
        self._lay_out()

    def _lay_out(self) -> None:
        actions = QHBoxLayout()
        for widget in (self.apply, self.copy_method, self.save_figure, self.as_lesson):
            actions.addWidget(widget)
        actions.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(_line(self.caption, self.rows))
        column.addWidget(self.commands)
        column.addLayout(_line(self.moved_on, self.reopen, self.ask_again))
        column.addLayout(_line(self.status, self.resume))
        column.addWidget(self.headline)
        column.addWidget(self.scores)
        column.addWidget(self.figure, 1)
        column.addLayout(_line(self.limit, self.more_seeds, self.add_seeds))
        column.addWidget(self.notes)
        column.addLayout(actions)
        for part in (self.message, self.details, self.table):
            column.addWidget(part)
        column.addStretch()

    def set_theme(self, theme: Theme) -> None:
        self.figure.set_theme(theme)

    def show_study(self, study: Study, row: int | None) -> None:
        """`row` picks one row of an ablation. Showing the same again keeps what the user typed."""
        self._study = study
        self._row = row
        shown = (study.id, row, study.rows, study.cross_validation, study.tuned)
        if shown != self._drawn:
            self._drawn = shown
            self._show_answer()
        self.caption.say(f"{study.title}  ·  {describe_state(study)}")
        self._show_whether_current()
        self._show_status()

    def _show_answer(self) -> None:
        study, row = self._study, self._row
        self._text = text = result_text(study, row)
        self.rows.offer(["All tricks", *(each.tried for each in study.rows)])
        self.rows.setCurrentIndex(0 if row is None else row + 1)
        self.rows.setVisible(study.question.kind == "ablation" and bool(study.rows))
        commands = study.question.commands
        self.commands.say(commands.describe() if commands else "")
        self.headline.say(text.headline)
        self.scores.say(text.scores)
        self.limit.say(text.limit)
        self.notes.say(in_the_forms_words(" ".join(text.notes)))
        self.message.say("")
        has_figure = bool(study.rows or study.cross_validation)
        self.figure.setVisible(has_figure)
        self.save_figure.setVisible(has_figure)
        if has_figure:
            self.figure.show_figure(partial(_figure_of, study, row))
        self.copy_method.setVisible(bool(text.method))
        self.as_lesson.setVisible(row is not None and commands is None)
        advised = advised_seeds(study.rows if row is None else [study.rows[row]])
        self.more_seeds.setValue(advised or study.question.settings.seeds)
        self.add_seeds.setText(f"Add {seed_noun(study)}s")
        self.details.setVisible(bool(text.table))
        self.table.setVisible(bool(text.table) and self.details.isChecked())
        if text.table:
            header, *rows = text.table
            self.table.show_rows([str(title) for title in header], rows)
            self.table.fit()

    def _show_whether_current(self) -> None:
        study = self._study
        experiment = self._workbench.document.experiment
        sentences = []
        if changed := keys_changed_since(study, experiment):
            sentences.append(
                f"The forms have moved on from the experiment that this measured, in "
                f"{list_names(changed, 4)}."
            )
        if reason := self._workbench.saved_studies.outdated_reason(study):
            sentences.append(f"This result may no longer hold. {reason}")
        self.moved_on.say(" ".join(sentences))
        self.reopen.setVisible(bool(changed))
        self.ask_again.setVisible(bool(reason))
        self.apply.setVisible(bool(self._workbench.saved_studies.proposal))

    def _show_status(self) -> None:
        study, studies = self._study, self._workbench.studies
        if study.status == "failed":
            self.status.say(f"This study failed. {in_the_forms_words(study.error)}", "error")
        elif study.id == studies.study_id:
            self.status.say("")  # Its progress is on show above.
        else:
            self.status.say(_UNFINISHED.get(study.status, ""), "plain")
        self.resume.setVisible(study.can_continue)
        for widget in (self.more_seeds, self.add_seeds):
            widget.setVisible(study.status == "finished" and study.question.takes_seeds)
        for button in (self.resume, self.add_seeds, self.ask_again):
            button.setEnabled(not studies.busy)

    def _select_row(self, index: int) -> None:
        self._workbench.saved_studies.select(self._study.id, index - 1 if index else None)

    def _reopen(self) -> None:
        self._workbench.files.adopt(self._study.question.experiment)

    def _add_seeds(self) -> None:
        self._workbench.studies.add_seeds(self._study, self.more_seeds.value())

    def _apply_tuning(self) -> None:
        proposal = self._workbench.saved_studies.proposal
        try:
            self._workbench.document.edit(proposal, "the tuner's changes")
        except InputError as error:
            self.message.say(str(error), "error")
        else:
            self.message.say("The forms now have these changes. Undo takes them back.", "good")

    def _copy_method(self) -> None:
        QGuiApplication.clipboard().setText(self._text.method)
        self.message.say(f"Copied: {self._text.method}", "muted")

    def _for_paper(self) -> Callable[[], "Figure"]:
        return partial(_figure_of, self._study, self._row)

    def _save_figure(self) -> None:
        dialog = ask_to_save_figure(self, self._study.title, self._for_paper())
        dialog.saved.connect(self._on_figure_saved)

    def _on_figure_saved(self, path: Path) -> None:
        self.message.say(f"Saved {path}.", "muted")


def _figure_of(study: Study, row: int | None, theme: Theme | None = None) -> "Figure":
    """In the theme's colours, or without one as a paper needs it."""
    from app.widgets.figures.screen_style import style_of
    from workbench_core.studies import figures
    from workbench_core.studies.figures.style import PAPER

    style = PAPER if theme is None else style_of(theme, _SCREEN_FONT_POINTS)
    if row is not None:
        return figures.verdict_figure(study.rows[row], style)
    figure = figures.study_figure(study, style)
    assert figure is not None
    return figure


def _button(text: str, callback: Callable[[], object], tip: str = "") -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(plain_tooltip(tip) if tip else "")
    button.clicked.connect(lambda: callback())  # Without Qt's `checked` argument.
    return button


def _line(text: Note, *controls: QWidget) -> QHBoxLayout:
    """The controls keep their size, and stay on the right even while the text is hidden."""
    line = QHBoxLayout()
    line.addWidget(text, 1)
    line.addStretch()
    for control in controls:
        line.addWidget(control)
    return line

"""What a form shows of the chosen optimizer: its rate, options and card, and its rivals."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import (
    QHBoxLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from app.panels.settings.card_view import CardView, PlayLesson
from app.state.document import Document
from app.state.studies import StudyController
from app.widgets.basic import Fold
from app.widgets.option_form import OptionForm, keyed
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.cards import Card
from workbench_core.spec.catalog.optimizers import OPTIMIZERS, OptimizerEntry
from workbench_core.spec.experiment.imported_optimizers import OPTIONS_KEY
from workbench_core.spec.experiment.sections import TrainOptions

_IMPORTED = (
    "Its options are its constructor's arguments, such as eps = 1e-6 or betas = [0.9, 0.99]. "
    "They are checked when training starts."
)


class OptimizerDetails(QWidget):
    """Stands below the optimizer and its rate, with the options and the card folded away."""

    def __init__(self, document: Document, play_lesson: PlayLesson | None = None) -> None:
        super().__init__()
        self._play_lesson = play_lesson
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._document = document
        self._shown = ""
        self._rates_chosen_for: dict[float, str] = {}
        """The optimizer that each rate was first seen with. Another one is offered its own."""
        self.form: OptionForm | None = None
        self.use_rate = QPushButton("Use the usual rate")
        self.use_rate.setAutoDefault(False)
        self.use_rate.setToolTip("The learning rate was chosen for another optimizer.")
        self.use_rate.clicked.connect(
            lambda: document.edit({"train.lr": "auto"}, "change of learning rate")
        )
        options, about = QWidget(), QWidget()
        self._options_column = _column_of(options)
        self._about_column = _column_of(about)
        self.card: CardView | None = None
        self.options = Fold("Options", options)
        self.options.setAccessibleName("The optimizer's options")
        self.about = Fold("About", about)
        self.about.setAccessibleName("About the optimizer")
        self.about.toggled.connect(self._show_card)
        self.folds = QHBoxLayout()
        self.folds.setSpacing(2)
        self.folds.addWidget(self.options)
        self.folds.addWidget(self.about)
        self.folds.addStretch()
        column = _column_of(self)
        column.addWidget(self.use_rate)
        column.addLayout(self.folds)
        column.addWidget(options)
        column.addWidget(about)
        document.changed.connect(self._redraw)
        document.replaced.connect(self._forget_rates)
        document.fault_found.connect(self._unfold_if_at_fault)
        self._redraw()

    def _forget_rates(self) -> None:
        self._rates_chosen_for.clear()
        self._redraw()

    def _unfold_if_at_fault(self, error: TrickbenchError) -> None:
        if (error.key or "").startswith(OPTIONS_KEY):
            self.options.setChecked(True)

    def _redraw(self) -> None:
        train = self._document.experiment.train
        entry = train.optimizer_entry
        chosen_for = self._rates_chosen_for.setdefault(train.lr, entry.name)
        self.use_rate.setText(f"Use the usual rate, {entry.rate:g}")
        self.use_rate.setVisible(chosen_for != entry.name and train.lr != entry.rate)
        changed = len(train.optimizer_options)
        self.options.setText(f"Options ({changed})" if changed else "Options")
        if entry.name != self._shown:
            self._shown = entry.name
            self._show_card()
            self._replace_form(entry)

    def _show_card(self) -> None:
        """The card is built only while it is unfolded, since its links read the lessons' titles."""
        if not self.about.isChecked():
            return
        entry = self._document.experiment.train.optimizer_entry
        if self.card is not None:
            self.card.hide()
            self.card.deleteLater()
        self.card = CardView(_card_of(entry), self._play_lesson)
        self._about_column.addWidget(self.card)

    def _replace_form(self, entry: OptimizerEntry) -> None:
        if self.form is not None:
            self.form.retire()
        specs = keyed(OPTIONS_KEY, entry.options.specs())
        if entry.is_imported:
            table = TrainOptions.specs()["optimizer_options"]
            specs = {OPTIONS_KEY: replace(table, editor=None, label="Arguments")}
        self.form = OptionForm(self._document, specs)
        self._options_column.addWidget(self.form)


class CompareButton(QToolButton):
    """Offers a verdict between the experiment's optimizer and each of the others."""

    def __init__(self, document: Document, studies: StudyController) -> None:
        super().__init__(autoRaise=True)
        self._document = document
        self._studies = studies
        self.setObjectName("helps")
        self.setText("Try another")
        self.setAccessibleName("Does another optimizer help?")
        self.setToolTip("Get a verdict on another optimizer. The experiment stays as it is.")
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setMenu(QMenu(self))
        self.menu().aboutToShow.connect(self._list_optimizers)

    def _list_optimizers(self) -> None:
        self.menu().clear()
        for entry in OPTIMIZERS:
            if entry.name != self._document.experiment.train.optimizer:
                judge = partial(self._studies.judge_change, f"train.optimizer={entry.name}")
                self.menu().addAction(f"Does {entry.title} help?", judge)


def _card_of(entry: OptimizerEntry) -> Card:
    if entry.is_imported:
        return Card(_IMPORTED)
    does = f"{entry.card.does} Its usual learning rate is {entry.rate:g}."
    return replace(entry.card, does=does)


def _column_of(widget: QWidget) -> QVBoxLayout:
    column = QVBoxLayout(widget)
    column.setContentsMargins(0, 0, 0, 0)
    return column

"""What a form shows of the chosen optimizer: its rate, its own options and its card."""

from dataclasses import replace

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from app.state.document import Document
from app.widgets.basic import Fold, Note
from app.widgets.option_form import OptionForm, keyed
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.optimizers import OptimizerEntry
from workbench_core.spec.experiment.imported_optimizers import OPTIONS_KEY
from workbench_core.spec.experiment.sections import TrainOptions

_IMPORTED = (
    "Its options are its constructor's arguments, such as eps = 1e-6 or betas = [0.9, 0.99]. "
    "They are checked when training starts."
)


class OptimizerDetails(QWidget):
    """Stands below the optimizer and its rate, with the options and the card folded away."""

    def __init__(self, document: Document) -> None:
        super().__init__()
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
        self.card = Note()
        _column_of(about).addWidget(self.card)
        self.options = Fold("Optimizer options", options)
        self.about = Fold("About", about)
        folds = QHBoxLayout()
        folds.addWidget(self.options)
        folds.addWidget(self.about)
        folds.addStretch()
        column = _column_of(self)
        column.addWidget(self.use_rate)
        column.addLayout(folds)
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
        self.options.setText(f"Optimizer options ({changed})" if changed else "Optimizer options")
        if entry.name != self._shown:
            self._shown = entry.name
            self.card.say(_card_text(entry))
            self._replace_form(entry)

    def _replace_form(self, entry: OptimizerEntry) -> None:
        if self.form is not None:
            self.form.retire()
        specs = keyed(OPTIONS_KEY, entry.options.specs())
        if entry.is_imported:
            table = TrainOptions.specs()["optimizer_options"]
            specs = {OPTIONS_KEY: replace(table, editor=None, label="Arguments")}
        self.form = OptionForm(self._document, specs)
        self._options_column.addWidget(self.form)


def _card_text(entry: OptimizerEntry) -> str:
    if entry.is_imported:
        return _IMPORTED
    card = entry.card
    return (
        f"{card.does} Its usual learning rate is {entry.rate:g}.\n\nHelps: {card.helps}\n\n"
        f"Hurts: {card.hurts}\n\nThe trap: {card.trap}"
    )


def _column_of(widget: QWidget) -> QVBoxLayout:
    column = QVBoxLayout(widget)
    column.setContentsMargins(0, 0, 0, 0)
    return column

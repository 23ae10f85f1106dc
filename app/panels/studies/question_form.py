"""The form that asks for a study. All but the change and the seeds is folded away."""

from collections.abc import Callable

from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from app.panels.studies.commands_form import CommandsForm
from app.panels.studies.machines_button import MachinesButton
from app.state.verdict_choices import Measure, VerdictChoices, describe_settings, in_the_forms_words
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Fold, Note, plain_tooltip
from workbench_core.errors import InputError
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, MOST_SEEDS

_MEASURES: dict[Measure, str] = {
    "all": "Quality, speed and memory",
    "quality": "Only quality",
    "speed": "Only speed and memory",
    "quick": "Quick: speed and memory, in under a minute",
}
_NO_FOLDS = 1
_MOST_FOLDS = 100
_FIELD_WIDTH = 170


class QuestionForm(QWidget):
    """Keeps the choices of `Workbench.studies`, and starts its studies."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._document = workbench.document
        self._studies = workbench.studies
        self.buttons: dict[str, QPushButton] = {}
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addLayout(self._make_first_line())
        options, others = QWidget(), QWidget()
        self.options = Fold("Options", options)
        self.others = Fold("Other studies", others)
        self.commands = CommandsForm(workbench)
        self.own_commands = Fold("Judge two commands", self.commands)
        self.commands.started.connect(lambda: self.own_commands.setChecked(False))
        self.complaint = Note(tone="error")
        self.machines = MachinesButton(workbench.hosts, self)
        folds = _line(self.options, self.others, self.own_commands)
        folds.addWidget(self.machines)
        column.addLayout(folds)
        for widget in (options, others, self.commands, self.complaint):
            column.addWidget(widget)
        self._fill_options(QFormLayout(options))
        self._fill_others(QFormLayout(others))
        workbench.studies.changed.connect(self._enable_buttons)
        workbench.document.changed.connect(self._check_choices)

    def try_change(self) -> None:
        self._studies.judge_change(self.change.text())

    def ask_for_commands(self) -> None:
        self.own_commands.setChecked(True)
        self.commands.old.setFocus()

    def cross_validate(self) -> None:
        self._studies.cross_validate(self.own_folds.value(), self.repeats.value())

    def make_it_fit(self) -> None:
        self._studies.make_it_fit(self.budget.text().strip())

    def _make_first_line(self) -> QHBoxLayout:
        self.change = QLineEdit(
            placeholderText="A trick, an optimizer or a change: mixup, muon, train.lr=0.01"
        )
        _explain(self.change, "The change to try", "Put a semicolon between several changes.")
        self.change.returnPressed.connect(self.try_change)
        self.seeds = QSpinBox(minimum=1, maximum=MOST_SEEDS, value=DEFAULT_SEEDS)
        _explain(self.seeds, "Seeds", "The number of whole runs of each arm.")
        self.seeds.valueChanged.connect(self._store_choices)
        self._seeds_label = QLabel("Seeds")
        line = QHBoxLayout()
        line.addWidget(self.change, 1)
        for widget in (
            self._seeds_label,
            self.seeds,
            self._button("Try it", self.try_change, "Train with the change and without it."),
            self._button("Ablate", self._studies.ablate, "Get a verdict on each trick that is on."),
        ):
            line.addWidget(widget)
        return line

    def _fill_options(self, form: QFormLayout) -> None:
        self.measure = Choice("What to measure")
        self.measure.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        for measure, text in _MEASURES.items():
            self.measure.addItem(text, measure)
        self.measure.currentIndexChanged.connect(self._store_choices)
        self.folds = QSpinBox(minimum=_NO_FOLDS, maximum=_MOST_FOLDS)
        self.folds.setSpecialValueText("Off")
        _explain(self.folds, "Folds", "Cross-validate both arms, which suits small data.")
        self.folds.valueChanged.connect(self._on_folds)
        self.target = QLineEdit(placeholderText="Such as 90%")
        _explain(self.target, "Target score", "Also measure how soon each arm reaches this score.")
        self.target.textChanged.connect(self._take_choices)  # No complaint while it is half typed.
        self.target.editingFinished.connect(self._store_choices)
        self.equal_time = QCheckBox("Equal time")
        _explain(self.equal_time, "Equal time", "Give both arms the same seconds of training.")
        self.equal_time.toggled.connect(self._store_choices)
        self.tune_rate = QCheckBox("Tune each rate")
        _explain(self.tune_rate, "Tune each rate", "First find each arm's best learning rate.")
        self.tune_rate.toggled.connect(self._store_choices)
        self.tune_optimizers = QCheckBox("Tune when comparing optimizers")
        self.tune_optimizers.setChecked(True)
        _explain(
            self.tune_optimizers,
            "Tune when comparing optimizers",
            "Optimizers need different rates. Without this, both arms train at the same one.",
        )
        self.tune_optimizers.toggled.connect(self._store_choices)
        form.addRow("Measure", _line(self.measure, QLabel("Folds"), self.folds))
        form.addRow("Target score", _line(self.target, self.equal_time))
        form.addRow("Learning rate", _line(self.tune_rate, self.tune_optimizers))

    def _fill_others(self, form: QFormLayout) -> None:
        studies = self._studies
        self.order = QLineEdit(placeholderText="Tricks to add first")
        self.order.setMinimumWidth(_FIELD_WIDTH)
        _explain(self.order, "Tricks to add first", "Such as: amp, mixup. The others follow.")
        add_tricks = self._button(
            "Add the tricks one at a time",
            lambda: studies.ablate(cumulative=True, order=self.order.text()),
            "Start with no tricks, and add those that are on, with the seeds and options above.",
        )
        form.addRow("Cumulative ablation", _line(self.order, add_tricks))

        self.own_folds = QSpinBox(minimum=2, maximum=_MOST_FOLDS, value=5, suffix=" folds")
        _explain(self.own_folds, "Folds of the cross-validation", "Each fold is validated once.")
        self.repeats = QSpinBox(minimum=1, maximum=MOST_SEEDS, prefix="Repeats: ")
        _explain(self.repeats, "Repeats", "Each repeat draws the folds anew.")
        cross_validate = self._button(
            "Cross-validate",
            self.cross_validate,
            "Score the experiment as it is on every fold.",
        )
        form.addRow("Cross-validation", _line(self.own_folds, self.repeats, cross_validate))

        self.budget = QLineEdit(placeholderText="Budget, such as 2GiB")
        self.budget.setMinimumWidth(_FIELD_WIDTH)
        _explain(self.budget, "Memory budget", "Without one, the tuner aims at half the peak.")
        fit = self._button("Make it fit", self.make_it_fit, "Find settings within the budget.")
        fast = self._button("Make it fast", studies.make_it_fast, "Find faster settings.")
        form.addRow("Tuner", _line(self.budget, fit, fast))

    def _button(self, text: str, callback: Callable[[], None], tip: str) -> QPushButton:
        button = self.buttons[text] = QPushButton(text)
        button.setToolTip(plain_tooltip(tip))
        button.clicked.connect(lambda: callback())  # Without Qt's `checked` argument.
        return button

    def _on_folds(self, folds: int) -> None:
        """With folds the number counts repeats of all of them, so it starts from 1."""
        has_folds = folds != _NO_FOLDS
        if has_folds != (self._studies.choices.folds is not None):
            self.seeds.setValue(1 if has_folds else DEFAULT_SEEDS)
            self._seeds_label.setText("Repeats" if has_folds else "Seeds")
        self._store_choices()

    def _store_choices(self) -> None:
        self._take_choices()
        self._check_choices()

    def _take_choices(self) -> None:
        folds = self.folds.value()
        self._studies.choices = VerdictChoices(
            seeds=self.seeds.value(),
            measure=self.measure.currentData(),
            folds=None if folds == _NO_FOLDS else folds,
            target=self.target.text().strip(),
            equal_time=self.equal_time.isChecked(),
            tune_rate=self.tune_rate.isChecked(),
            tune_between_optimizers=self.tune_optimizers.isChecked(),
        )

    def _check_choices(self) -> None:
        """The fold names the options that are set, so that none of them acts unseen."""
        try:
            words = describe_settings(self._studies.choices.settings_for(self._document.experiment))
        except InputError as error:
            words = []
            self.complaint.say(in_the_forms_words(str(error)))
        else:
            self.complaint.say("")
        if not self.tune_optimizers.isChecked() and not self.tune_rate.isChecked():
            words.append("one rate for both optimizers")
        self.options.setText(f"Options: {', '.join(words)}" if words else "Options")

    def _enable_buttons(self) -> None:
        for button in self.buttons.values():
            button.setEnabled(not self._studies.busy)


def _explain(widget: QWidget, name: str, tip: str) -> None:
    widget.setAccessibleName(name)
    widget.setToolTip(plain_tooltip(tip))


def _line(*widgets: QWidget) -> QHBoxLayout:
    line = QHBoxLayout()
    for widget in widgets:
        line.addWidget(widget)
    line.addStretch(1)
    return line

"""The dialogs that fill the queue, and that send it to a cluster."""

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from app.widgets.basic import Note
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.sweeps import Cluster, SweepPlan
from workbench_core.studies.sweeps.planning import check_plan, parse_space


class _FormDialog(QDialog):
    """Labelled fields below an explanation. `verb` is the text of the button that accepts."""

    def __init__(
        self, parent: QWidget, title: str, verb: str, rows: dict[str, QWidget], about: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        form = QFormLayout(self)
        form.addRow(Note(about))
        for label, field in rows.items():
            field.setAccessibleName(label)
            form.addRow(label, field)
        self.complaint = Note(tone="error")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.submit = buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form.addRow(self.complaint)
        form.addRow(buttons)
        self.resize(460, self.sizeHint().height())
        self.finished.connect(self.deleteLater)


class SweepDialog(_FormDialog):
    """Asks for seeds, a grid or a search. Once it is accepted, `plan` holds the answers."""

    def __init__(self, experiment: Experiment, parent: QWidget) -> None:
        self.plan = SweepPlan()
        self.seeds = QSpinBox(minimum=1, maximum=1000)
        self.trials = QSpinBox(minimum=1, maximum=5000, value=self.plan.trials)
        self.confirming_seeds = QSpinBox(maximum=1000, value=self.plan.confirming_seeds)
        self.confirming_seeds.setSpecialValueText("None: leave it unconfirmed")
        self.grid = QPlainTextEdit(placeholderText="train.lr=0.01,0.001\ntricks.mixup=true,false")
        self.search = QPlainTextEdit(
            placeholderText="train.lr=1e-4..1e-1:log\ntrain.optimizer=sgd,adamw"
        )
        for field in (self.grid, self.search):
            field.setFixedHeight(4 * field.fontMetrics().lineSpacing())
            field.setTabChangesFocus(True)
        rows = {
            "Seeds": self.seeds,
            "Grid": self.grid,
            "Search": self.search,
            "Trials of the search": self.trials,
            "New seeds for the winner": self.confirming_seeds,
        }
        about = (
            "Queues variants of the current experiment. Write one key on each line. A grid tries "
            "every combination, and in a search Optuna chooses the values. The winner of either "
            "is then confirmed on new seeds and held-back samples."
        )
        super().__init__(parent, "New sweep", "Add to the queue", rows, about)
        self._experiment = experiment

    def accept(self) -> None:
        try:
            self.plan = SweepPlan(
                seeds=self.seeds.value(),
                grid=parse_space(self.grid.toPlainText().splitlines()),
                search=parse_space(self.search.toPlainText().splitlines()),
                trials=self.trials.value(),
                confirming_seeds=self.confirming_seeds.value(),
            )
            check_plan(self._experiment, self.plan)
        except InputError as error:
            self.complaint.say(str(error))
        else:
            super().accept()


class ClusterDialog(_FormDialog):
    """Asks what each job may use on a SLURM cluster."""

    def __init__(self, parent: QWidget) -> None:
        self.partition = QLineEdit(placeholderText="The cluster's default")
        self.minutes = QSpinBox(minimum=1, maximum=10**6, value=60)
        self.gpus = QSpinBox(maximum=64, value=1)
        self.memory = QSpinBox(maximum=10**5, suffix=" GiB")
        self.memory.setSpecialValueText("The cluster's default")
        rows = {
            "Partition": self.partition,
            "Minutes per job": self.minutes,
            "GPUs per job": self.gpus,
            "Memory per job": self.memory,
        }
        about = (
            "Sends every waiting job. The cluster's machines must see the runs folder, the "
            "data and this installation."
        )
        super().__init__(parent, "Send to SLURM", "Submit", rows, about)

    @property
    def cluster(self) -> Cluster:
        return Cluster(
            "slurm",
            self.partition.text().strip(),
            self.minutes.value(),
            self.gpus.value(),
            memory=self.memory.value() * 2**30 or None,
        )

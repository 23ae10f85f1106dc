"""The data form, and a summary of what the source holds."""

from PySide6.QtWidgets import QHBoxLayout, QPushButton

from app.state.workbench import Workbench
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from app.widgets.progress import ProgressRow
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.data import DataSummary, DataSummaryRequest

_SPLIT_TITLES = {"train": "training", "val": "validation", "test": "test"}
_MOST_CLASSES = 20
_MOST_WARNINGS = 5


class DataPanel(ScrollingPanel):
    """Edits the `data` section, and has the source listed again after each edit."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__()
        self._workbench = workbench
        self.form = OptionForm(workbench.document, keyed("data", DataOptions.specs()))
        self.progress = ProgressRow(workbench.service.cancel)
        self.summary = Note("Reading the data…")
        self.check = QPushButton("Check the data")
        self.check.clicked.connect(workbench.check_data)
        self.augment = QPushButton("Augment…")
        self.augment.clicked.connect(lambda: workbench.navigation.show_panel("Augmentation"))
        buttons = QHBoxLayout()
        buttons.addWidget(self.check)
        buttons.addWidget(self.augment)
        self.column.addWidget(Note("Drop a folder or a file here to use it."))
        self.column.addWidget(self.progress)
        self.column.addWidget(self.form)
        self.column.addLayout(buttons)
        self.column.addWidget(self.summary)
        self.column.addStretch()
        workbench.analysis.settled.connect(self._request_summary)

    def _request_summary(self) -> None:
        request = DataSummaryRequest(self._workbench.document.experiment)
        self._workbench.service.ask(request, self._show_summary, self.progress.report)

    def _show_summary(self, reply: DataSummary | TrickbenchError) -> None:
        self.progress.end()
        if isinstance(reply, TrickbenchError):
            self.summary.say("Listing was cancelled." if isinstance(reply, Cancelled) else "")
            self._workbench.document.fault_found.emit(reply)
        else:
            self.summary.say(_describe(reply))


def _describe(summary: DataSummary) -> str:
    counts = [
        f"{count:,} {_SPLIT_TITLES[split]}" for split, count in summary.samples.items() if count
    ]
    shape = "×".join(map(str, summary.input_shape))
    lines = [*summary.origin, f"{', '.join(counts)} samples of {shape}."]
    if summary.classes:
        names = summary.classes[:_MOST_CLASSES]
        if len(summary.classes) > _MOST_CLASSES:
            names.append("…")
        lines.append(f"{len(summary.classes):,} classes: {', '.join(names)}.")
    return "\n".join([*lines, summary.loader, *summary.warnings[:_MOST_WARNINGS]])

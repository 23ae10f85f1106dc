"""The data form, what the source turned out to hold, and the way to the other data panels."""

from typing import Any

from PySide6.QtWidgets import QHBoxLayout, QPushButton

from app.state.document import Document
from app.state.service import ServiceThread
from app.widgets.basic import Note, ScrollingPanel
from app.widgets.option_form import OptionForm, keyed
from app.widgets.progress import Waiting
from workbench_core.errors import Cancelled, TrickbenchError
from workbench_core.spec.experiment.data_options import DataOptions


class DataPanel(ScrollingPanel):
    def __init__(self, document: Document, service: ServiceThread) -> None:
        super().__init__()
        self.form = OptionForm(document, keyed("data", DataOptions.specs()))
        self.waiting = Waiting(service, "data")
        self.summary = Note("Reading the data…")
        self.check, self.augment = QPushButton("Check the data"), QPushButton("Augment…")
        buttons = QHBoxLayout()
        buttons.addWidget(self.check)
        buttons.addWidget(self.augment)
        self.column.addWidget(Note("Drop a folder or a file here to use it."))
        self.column.addWidget(self.waiting)
        self.column.addWidget(self.form)
        self.column.addLayout(buttons)
        self.column.addWidget(self.summary)
        self.column.addStretch()
        service.answered.connect(self._on_answer)

    def _on_answer(self, question: str, answer: Any) -> None:
        if question != "data":
            return
        if isinstance(answer, TrickbenchError):
            self.summary.say("Listing was cancelled." if isinstance(answer, Cancelled) else "")
            return
        names = {"train": "training", "val": "validation", "test": "test"}
        counts = ", ".join(f"{n:,} {names[split]}" for split, n in answer["samples"].items() if n)
        classes = answer["classes"]
        listed = ", ".join(classes[:20]) + (", …" if len(classes) > 20 else "")
        shape = "×".join(map(str, answer["input_shape"]))
        lines = [*answer["origin"], f"{counts} samples of {shape}."]
        lines += [f"{len(classes):,} classes: {listed}."] * bool(classes)
        self.summary.say("\n".join([*lines, answer["loader"], *answer["warnings"][:5]]))

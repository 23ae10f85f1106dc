"""The data form, and what the source turned out to hold."""

from typing import Any

from app.document import Document
from app.forms.option_form import OptionForm, keyed
from app.widgets import Note, ScrollingPanel
from workbench_core.experiment.sections import DataOptions


class DataPanel(ScrollingPanel):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self.form = OptionForm(document, keyed("data", DataOptions.specs()))
        self.summary = Note("Reading the data…")
        self.column.addWidget(self.form)
        self.column.addWidget(self.summary)
        self.column.addStretch()

    def show_shapes(self, answer: dict[str, Any] | None) -> None:
        if answer is None:
            self.summary.say("")
            return
        names = {"train": "training", "val": "validation", "test": "test"}
        counts = ", ".join(f"{n:,} {names[split]}" for split, n in answer["samples"].items() if n)
        classes = answer["classes"]
        listed = ", ".join(classes[:20]) + (", …" if len(classes) > 20 else "")
        shape = "×".join(map(str, answer["input_shape"]))
        lines = [f"{counts} samples of {shape}.", f"{len(classes)} classes: {listed}."]
        self.summary.say("\n".join(lines + answer["warnings"]))

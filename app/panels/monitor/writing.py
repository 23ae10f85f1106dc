"""What a language model wrote as it trained: the earlier samples beside the newest."""

import numpy as np
from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout

from app.panels.monitor.view import View
from app.state.model_use import SAMPLES_TABLE
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.passages import Passage, PassageView
from workbench_core.spec.experiment.formatting import describe_metric

_HELD_OUT_LOSSES = ("metrics/val/loss", "metrics/spot/loss")


class WritingView(View):
    """The newest sample is the last one up to the step of the toolbar's slider."""

    table_prefixes = (SAMPLES_TABLE, *_HELD_OUT_LOSSES)

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "What a language model writes appears here, as it learns.")

    def has_data(self) -> bool:
        return SAMPLES_TABLE in self.contents.tables

    def build(self, column: QVBoxLayout) -> None:
        self.earlier = PassageView("Earlier samples")
        self.newest = PassageView("Newest sample")
        self.legend = Note()
        self.try_prompt = QPushButton("Type a prompt…")
        self.try_prompt.clicked.connect(lambda: self._navigation.show_panel("Prompt"))
        side_by_side = QHBoxLayout()
        side_by_side.addWidget(self.earlier, 1)
        side_by_side.addWidget(self.newest, 1)
        foot = QHBoxLayout()
        foot.addWidget(self.legend, 1)
        foot.addWidget(self.try_prompt)
        column.addLayout(side_by_side, 1)
        column.addLayout(foot)

    def draw(self) -> None:
        table = self.contents.tables[SAMPLES_TABLE]
        rows = zip(table["step"].tolist(), table["prompt"], table["text"], strict=True)
        *earlier, newest = (
            Passage(self._heading(step), _decoded(prompt), _decoded(text))
            for step, prompt, text in rows
        )
        self.earlier.show_passages(earlier, self.theme)
        self.earlier.setVisible(bool(earlier))
        self.newest.show_passages([newest], self.theme)
        legend = "Earlier samples, and the newest." if earlier else "The first sample."
        if newest.prompt.strip():
            legend += " The prompt is shaded."
        self.legend.say(legend)

    def _heading(self, step: int) -> str:
        for name in _HELD_OUT_LOSSES:
            table = self.contents.tables.get(name)
            if table is not None and len(rows := np.flatnonzero(table["step"] == step)):
                return f"Step {step:,}  ·  loss {describe_metric(name, table['value'][rows[-1]])}"
        return f"Step {step:,}"


def _decoded(cell: bytes) -> str:
    return cell.decode("utf-8", "replace")

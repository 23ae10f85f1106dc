"""The race of the loaders, as bars."""

from typing import Any

from app.panels.data.report_panel import Inquiry
from app.state.document import Document
from app.state.service import ServiceThread
from app.widgets.bar_chart import Bar


class RacePanel(Inquiry):
    def __init__(self, document: Document, service: ServiceThread) -> None:
        hint = "Times the three loaders on your data and augmentation, with no model behind them."
        super().__init__(document, service, "race", "Race the loaders", hint)
        self.column.addWidget(self.chart)
        self.column.addWidget(self.message)
        self.column.addStretch()

    def show_answer(self, answer: Any) -> None:
        bars, lines = [], []
        for result in answer or ():
            name, first, later = (result[key] for key in ("loader", "first", "later"))
            if result["problem"] is None:
                bars.append(Bar(name, (first, 0), f"{first:,.0f} samples/s"))
                bars.append(Bar("", (0, later), f"{later:,.0f} samples/s"))
            lines += [f"{name}: {text}" for text in (result["problem"], *result["notes"]) if text]
        self.chart.show_bars(bars, ("first epoch", "later epochs"))
        if answer:
            method = f"On {answer[0]['samples']:,} training samples. Longer is faster."
            self.message.say("\n".join([method, *lines]), "muted")

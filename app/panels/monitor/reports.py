"""What tricks report: tables, curves and text, such as the profiler's or the memory summary."""

from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QHBoxLayout, QPushButton, QVBoxLayout

from app.panels.monitor.view import View
from app.state.workbench import Workbench
from app.widgets.basic import Choice, Note
from app.widgets.code_view import CodeView
from app.widgets.plot import Plot, log10_or_nan
from app.widgets.table_view import TableView
from workbench_core.client.series import envelope
from workbench_core.errors import InputError
from workbench_core.spec.catalog.trick_results import TrickReport
from workbench_core.store.outputs import creating

_PREFIX = "report_"


class ReportsView(View):
    """One report at a time, chosen from those that the run's tricks have written."""

    table_prefixes = ("",)

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(
            workbench,
            "The profiler, the memory summary, gradient hooks, the learning-rate\n"
            "finder and others report here. Switch one on and press Train.",
        )

    def has_data(self) -> bool:
        return any(name.startswith(_PREFIX) for name in self.contents.facts)

    def hint_for_run(self, is_training: bool) -> str:
        return (
            f"No trick of this run has made a report{' yet' if is_training else ''}.\n"
            "The profiler, the memory summary, gradient hooks and the rate finder make them."
        )

    def build(self, column: QVBoxLayout) -> None:
        self.caption = Note()
        self.choice = Choice("Report")
        self.choice.setMinimumContentsLength(20)
        self.choice.activated.connect(self._choose)
        self.save = QPushButton("Save…")
        self.save.clicked.connect(self._save)
        head = QHBoxLayout()
        head.addWidget(self.choice, 0, Qt.AlignmentFlag.AlignTop)
        head.addWidget(self.caption, 1)
        head.addWidget(self.save, 0, Qt.AlignmentFlag.AlignTop)
        self.table = TableView("Report")
        self.text = CodeView("Report", coloured=False)
        self.plot = Plot("Step", "Value")
        self.plot.add_legend()
        self.plot.getAxis("left").setLogMode(True)
        self._mark = pg.InfiniteLine()
        self.plot.addItem(self._mark, ignoreBounds=True)
        body = QHBoxLayout()
        for widget in (self.plot, self.table, self.text):
            body.addWidget(widget, 1)
        column.addLayout(head)
        column.addLayout(body, 1)

    def restyle(self) -> None:
        self.plot.set_theme(self.theme)
        self._mark.setPen(pg.mkPen(self.theme.series[1], width=2))

    def reset(self) -> None:
        self.plot.clear_lines()
        self.plot.enableAutoRange()

    def draw(self) -> None:
        facts = self.contents.facts
        reports: dict[str, TrickReport] = {
            name: facts[name] for name in sorted(facts) if name.startswith(_PREFIX)
        }
        if list(reports) != self.choice.values():
            chosen = self.choice.currentData()
            self.choice.clear()
            for name, report in reports.items():
                self.choice.addItem(report["title"], name)
            self.choice.setCurrentIndex(max(self.choice.findData(chosen), 0))
        report = reports[self.choice.currentData()]
        self.caption.say(report["caption"])
        self.save.setVisible("file" in report)
        self.table.setVisible("rows" in report)
        self.table.show_rows(report.get("columns", []), report.get("rows", []))
        self.text.setVisible(bool(report.get("text")))
        self.text.show_text(report.get("text", ""))
        self.plot.setVisible("axes" in report)
        if "axes" in report:
            self._draw_lines(report)

    def _draw_lines(self, report: TrickReport) -> None:
        curve = report.get("curve")
        self.plot.name_axes(*report["axes"])
        self.plot.getAxis("bottom").setLogMode(curve is not None)
        self._mark.setVisible(bool(curve and curve["mark"]))
        lines = {}
        if curve:
            lines["loss"] = np.log10(curve["x"]), np.array(curve["y"])
            self._mark.setValue(np.log10(curve["mark"] or 1))
        tables = self.contents.tables
        names = [name for name in report.get("series", ()) if name in tables]
        # With more series than colours, an evenly spaced choice of them is drawn.
        count = min(len(names), len(self.theme.series))
        for index in np.linspace(0, len(names) - 1, count).round().astype(int):
            name = names[index]
            table = tables[name]
            lines[name.partition("/")[2]] = envelope(table["step"], table["value"], 300)
        if len(names) > len(lines):
            self.caption.say(
                f"{report['caption']} {len(lines)} of {len(names)} are drawn; the run file has all."
            )
        self.plot.keep_lines(lines)
        for (name, (x, y)), colour in zip(lines.items(), self.theme.series, strict=False):
            self.plot.draw_line(name, x, log10_or_nan(y), colour)

    def _choose(self) -> None:
        self.reset()
        self.refresh()

    def _save(self) -> None:
        file = self.contents.facts[self.choice.currentData()]["file"]
        name, _ = QFileDialog.getSaveFileName(self, "Save", file["name"])
        if name:
            try:
                with creating(Path(name), replace=True) as temporary:
                    temporary.write_bytes(self.contents.tables[file["table"]]["gzip"][0].tobytes())
            except InputError as error:
                self.caption.say(str(error))

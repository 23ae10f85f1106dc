"""Memory use against the step."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QVBoxLayout

from app.panels.monitor.view import Evidence, View
from app.state.workbench import Workbench
from app.widgets.basic import Note
from app.widgets.plot import Plot
from workbench_core.client.series import envelope

_ON_DEVICE = {
    "cuda_allocated": "CUDA allocated",
    "cuda_reserved": "CUDA reserved",
    "cuda_peak": "CUDA peak",
    "nvml_used": "Whole GPU (NVML)",
    "mps_allocated": "MPS allocated",
}
MIB = 2**20


class _Series(NamedTuple):
    title: str
    steps: np.ndarray
    bytes: np.ndarray
    remark: str = ""


class MemoryView(View):
    """The memory of each rank of a distributed run, or else the GPU's, or else the process's."""

    table_prefixes = ("memory/", "ranks/")
    panel_title = "Memory"

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "Memory use appears here\nwhile a run trains.")

    def build(self, column: QVBoxLayout) -> None:
        self.plot = Plot("Step", "Memory (MiB)")
        self.plot.add_legend()
        self.caption = Note()
        column.addWidget(self.plot, 1)
        column.addWidget(self.caption)

    def restyle(self) -> None:
        self.plot.set_theme(self.theme)

    def reset(self) -> None:
        self.plot.clear_lines()
        self.plot.enableAutoRange()

    def shows_metric(self, metric: str) -> bool:
        return metric.startswith(self.table_prefixes)

    def point_to(self, evidence: Evidence) -> None:
        self.reset()

    def draw(self) -> None:
        self.plot.shade_span(self.evidence.span if self.evidence else None)
        tables = self.contents.under("memory")
        all_series = self._rank_series() or self._device_series()
        note = ""
        if not all_series:
            process = tables["process"]
            all_series = [_Series("Process (RSS)", process["step"], process["value"])]
            note = ". No GPU in this run: this is the whole process's memory."
        self.plot.keep_lines(series.title for series in all_series)
        parts = []
        highest = 0.0
        for series, colour in zip(all_series, cycle(self.theme.series)):
            steps, values = envelope(series.steps, series.bytes, 200)
            if len(steps) == 1:  # A run of under a second has one reading, and a line needs two.
                steps = np.array([0, steps[0]])
                values = values.repeat(2)
            self.plot.draw_line(series.title, steps, values / MIB, colour)
            parts.append(f"{series.title} {values[-1] / MIB:,.0f} MiB{series.remark}")
            highest = max(highest, values.max() / MIB)
        self.plot.setYRange(0, highest * 1.1, padding=0)
        if "nvml_busy_percent" in tables:
            parts.append(f"GPU {tables['nvml_busy_percent']['value'][-1]}% busy")
        self.caption.say(" · ".join(parts) + note)

    def _rank_series(self) -> list[_Series]:
        tables = self.contents.under("ranks")
        all_series = []
        for rank in sorted(tables, key=int):
            table = tables[rank]
            speed = f", {table['samples_per_second'][-4:].mean():,.0f} samples/s"
            all_series.append(_Series(f"Rank {rank}", table["step"], table["memory"], speed))
        return all_series

    def _device_series(self) -> list[_Series]:
        tables = self.contents.under("memory")
        return [
            _Series(title, tables[name]["step"], tables[name]["value"])
            for name, title in _ON_DEVICE.items()
            if name in tables
        ]

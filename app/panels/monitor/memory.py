"""Memory by step: the GPU's where the run has one, else the process's; or each rank's."""

from itertools import cycle

import numpy as np
from PySide6.QtWidgets import QVBoxLayout

from app.panels.monitor.view import View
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


class MemoryView(View):
    topics = ("memory/", "ranks/")

    def __init__(self) -> None:
        super().__init__("Memory use appears here\nwhile a run trains.")

    def build(self, column: QVBoxLayout) -> None:
        self.plot = Plot("Step", "Memory (MiB)")
        self.plot.add_legend((-1, -1))
        self.caption = Note()
        column.addWidget(self.plot, 1)
        column.addWidget(self.caption)

    def restyle(self) -> None:
        self.plot.set_theme(self.theme)

    def forget(self) -> None:
        self.plot.clear_lines()
        self.plot.enableAutoRange()

    def draw(self) -> None:
        tables = self.contents.under("memory")
        on_device = {name: title for name, title in _ON_DEVICE.items() if name in tables}
        drawn = on_device or {"process": "Process (RSS)"}
        lines = {
            title: (tables[name]["step"], tables[name]["value"], "")
            for name, title in drawn.items()
        }
        if ranks := sorted(self.contents.under("ranks").items(), key=lambda item: int(item[0])):
            lines = {
                f"Rank {number}": (
                    table["step"],
                    table["memory"],
                    f", {table['samples_per_second'][-4:].mean():,.0f} samples/s",
                )
                for number, table in ranks
            }
        parts, top = [], 0.0
        self.plot.keep_lines(lines)
        for (title, (steps, values, speed)), colour in zip(lines.items(), cycle(self.theme.series)):
            steps, values = envelope(steps, values, 200)
            if len(steps) == 1:  # A run of under a second has one reading, and a line needs two.
                steps, values = np.array([0, steps[0]]), values.repeat(2)
            self.plot.draw_line(title, steps, values / MIB, colour)
            parts.append(f"{title} {values[-1] / MIB:,.0f} MiB{speed}")
            top = max(top, values.max() / MIB)
        self.plot.setYRange(0, top * 1.1, padding=0)
        if "nvml_busy_percent" in tables:
            parts.append(f"GPU {tables['nvml_busy_percent']['value'][-1]}% busy")
        note = (
            ""
            if on_device or ranks
            else ". No GPU in this run: this is the whole process's memory."
        )
        self.caption.say(" · ".join(parts) + note)

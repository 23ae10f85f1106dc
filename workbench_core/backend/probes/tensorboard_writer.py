"""Writes a run's records as TensorBoard events."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from workbench_core.errors import InputError
from workbench_core.spec.experiment.records import Rows
from workbench_core.store.disk import explain_write_error
from workbench_core.store.parameters import PARAMETERS


def why_tensorboard_is_unavailable() -> str | None:
    """Why TensorBoard events cannot be written here, or None if they can."""
    if find_spec("tensorboard") is None:
        return "TensorBoard is not installed. Install Trickbench with its 'tensorboard' extra."
    return None


class TensorBoardWriter:
    """Writes the rows that TensorBoard can show: scalars, histograms and batch images."""

    def __init__(self, folder: Path, first_step: int | None = None) -> None:
        """Earlier events from `first_step` on are hidden: a resumed run takes those steps again."""
        from workbench_core.backend.probes.event_file import DirectSummaryWriter

        try:
            self.writer = DirectSummaryWriter(str(folder), purge_step=first_step)
        except OSError as error:
            raise InputError(explain_write_error(error, folder)) from None
        self.points = 0
        """How many rows have been written."""

    def add(self, rows: Rows) -> None:
        group, _, name = rows.table.partition("/")
        steps = rows.columns["step"].tolist()
        if group in ("metrics", "memory", "gradient_norms"):
            tag = name if group == "metrics" else rows.table
            for step, value in zip(steps, rows.columns["value"].tolist(), strict=True):
                self.writer.add_scalar(tag, value, step)
        elif group == "histograms":
            counts, lows, highs = (rows.columns[key] for key in ("counts", "low", "high"))
            for index, step in enumerate(steps):
                self._histogram(name, step, counts[index], lows[index], highs[index])
        elif rows.table == PARAMETERS:
            self._parameters(rows.columns)
        elif rows.table == "images/batch":
            for step in dict.fromkeys(steps):
                pixels = rows.columns["pixels"][rows.columns["step"] == step]
                self.writer.add_images("batch", pixels, step, dataformats="NHWC")
        else:
            return
        self.writer.flush()
        self.points += len(steps)

    def close(self) -> None:
        self.writer.close()

    def _parameters(self, columns: dict[str, np.ndarray]) -> None:
        for index, step in enumerate(columns["step"].tolist()):
            cells = {key: column[index] for key, column in columns.items()}
            name = cells["name"].decode("utf-8", "replace")
            self._histogram(f"weights/{name}", step, cells["counts"], cells["low"], cells["high"])
            if not np.isnan(cells["gradient"]):
                self.writer.add_scalar(f"gradient_size/{name}", cells["gradient"], step)
            if not np.isnan(cells["update"]) and cells["norm"] > 0:
                self.writer.add_scalar(f"update_size/{name}", cells["update"] / cells["norm"], step)

    def _histogram(self, tag: str, step: int, counts: np.ndarray, low: float, high: float) -> None:
        edges = np.linspace(low, high, len(counts) + 1)
        centres = (edges[:-1] + edges[1:]) / 2
        count, total, squares = (float(counts @ centres**power) for power in range(3))
        self.writer.add_histogram_raw(
            tag, low, high, count, total, squares, edges[1:].tolist(), counts.tolist(), step
        )

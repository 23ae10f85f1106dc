"""A trace from torch's profiler."""

import gzip
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.records import Rows

_TABLE_ROWS = 25


class _Timing(NamedTuple):
    calls: int
    milliseconds: float
    """The operator's own time, which leaves out the operators that it called."""


class Profiler(Trick[trick_options.Profiler]):
    """Traces a few steps, and lists the operators that took longest."""

    def code(self) -> Code:
        first_step = self.options.start
        last_step = first_step + self.options.steps - 1
        table = f'profiler.key_averages().table("self_cpu_time_total", row_limit={_TABLE_ROWS})'
        return {
            "setup": Snippet("profiler = torch.profiler.profile()"),
            "before_step": Snippet(f"if step == {first_step}:\n    profiler.start()"),
            "after_step": Snippet(
                f"if step == {last_step}:\n"
                "    profiler.stop()\n"
                '    profiler.export_chrome_trace("trace.json")\n'
                f"    print({table})"
            ),
        }

    def apply(self) -> None:
        self._profiler: profile | None = None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        has_started = self._profiler is not None or bool(self.evidence)
        if has_started or step < self.options.start or not self.train_state.ranks.is_main:
            return
        activities = [ProfilerActivity.CPU]
        if self.device.type == "cuda":
            activities.append(ProfilerActivity.CUDA)
        self._first_step = step
        self._profiler = profile(activities=activities)
        self._profiler.start()

    def after_step(self, step: int) -> None:
        self._last_step = step
        if self._profiler is not None and step - self._first_step + 1 >= self.options.steps:
            self.finish()

    def finish(self) -> None:
        profiler = self._profiler
        if profiler is not None:
            self.close()
            timings = self._timings(profiler)
            self._store_trace(profiler)
            self._report_slowest(timings)

    def close(self) -> None:
        if self._profiler is not None:
            self._profiler.stop()
            self._profiler = None

    def _timings(self, profiler: profile) -> dict[str, _Timing]:
        timings = {}
        for event in profiler.key_averages():
            if event.device_type != DeviceType.CPU:
                continue  # It is a kernel, whose time its operator has already.
            if self.device.type == "cuda":
                microseconds = event.self_device_time_total
            else:
                microseconds = event.self_cpu_time_total
            timings[event.key] = _Timing(event.count, microseconds / 1000)
        return timings

    def _store_trace(self, profiler: profile) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "trace.json")
            profiler.export_chrome_trace(str(file))
            packed = np.frombuffer(gzip.compress(file.read_bytes(), compresslevel=6), np.uint8)
        self.sink.emit(Rows("trace", {"step": np.array([self._last_step]), "gzip": packed[None]}))

    def _report_slowest(self, timings: dict[str, _Timing]) -> None:
        steps = self._last_step - self._first_step + 1
        total = sum(timing.milliseconds for timing in timings.values()) or 1
        slowest = sorted(timings, key=lambda name: -timings[name].milliseconds)[:_TABLE_ROWS]
        rows: list[list[str | float]] = []
        for name in slowest:
            calls, milliseconds = timings[name]
            rows.append([name, calls / steps, milliseconds / steps, f"{milliseconds / total:.0%}"])
        unit = "GPU" if self.device.type == "cuda" else "CPU"
        self.report(
            f"The operators that took longest on the {unit} in steps {self._first_step} to "
            f"{self._last_step}, each without those that it called.",
            columns=["Operator", "Calls a step", "ms a step", "Share"],
            rows=rows,
            file={"table": "trace", "name": "trace.json.gz"},
        )
        self.prove(
            bool(slowest),
            "The profiler saw no operator.",
            steps_traced=steps,
            operators=len(timings),
            slowest=slowest[0] if slowest else "",
        )

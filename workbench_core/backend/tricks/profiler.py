"""Traces a few steps with torch's profiler, and lists the operators that took longest."""

import gzip
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch.profiler import ProfilerActivity, profile

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.experiment.records import Rows

_TOP = 25


class Profiler(Trick[declared.Profiler]):
    def code(self) -> Code:
        first, steps = self.options.start, self.options.steps
        return {
            "setup": "profiler = torch.profiler.profile()",
            "before_step": f"if step == {first}:\n    profiler.start()",
            "after_step": f"if step == {first + steps - 1}:\n"
            "    profiler.stop()\n"
            '    profiler.export_chrome_trace("trace.json")\n'
            f'    print(profiler.key_averages().table("self_cpu_time_total", row_limit={_TOP}))',
        }

    def apply(self) -> None:
        self._trace: profile | None = None

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        due = step >= self.options.start and not self.evidence and self.train_state.ranks.is_main
        if due and self._trace is None:
            on_gpu = [ProfilerActivity.CUDA] * (self.device.type == "cuda")
            self._trace, self._first = profile(activities=[ProfilerActivity.CPU, *on_gpu]), step
            self._trace.start()

    def after_step(self, step: int) -> None:
        self._last = step
        if self._trace is not None and step - self._first + 1 >= self.options.steps:
            self.finish()

    def finish(self) -> None:
        if (trace := self._trace) is None:
            return
        self.close()
        steps, on_gpu = self._last - self._first + 1, self.device.type == "cuda"
        times = {
            e.key: (e.count, (e.self_device_time_total if on_gpu else e.self_cpu_time_total) / 1000)
            for e in trace.key_averages()
        }
        total = sum(spent for _, spent in times.values()) or 1
        top = sorted(times.items(), key=lambda item: -item[1][1])[:_TOP]
        with tempfile.TemporaryDirectory() as folder:
            trace.export_chrome_trace(str(file := Path(folder, "trace.json")))
            packed = np.frombuffer(gzip.compress(file.read_bytes(), 6), np.uint8)
        self.sink.emit(Rows("trace", {"step": np.array([self._last]), "gzip": packed[None]}))
        self.report(
            f"The operators that took longest on the {'GPU' if on_gpu else 'CPU'} in steps "
            f"{self._first} to {self._last}, each without those that it called.",
            columns=["Operator", "Calls a step", "ms a step", "Share"],
            rows=[
                [key, calls / steps, spent / steps, f"{spent / total:.0%}"]
                for key, (calls, spent) in top
            ],
            file={"table": "trace", "name": "trace.json.gz"},
        )
        self.prove(
            top,
            "The profiler saw no operator.",
            steps_traced=steps,
            operators=len(times),
            slowest=top[0][0] if top else "",
        )

    def close(self) -> None:
        if self._trace is not None:
            self._trace.stop()
            self._trace = None

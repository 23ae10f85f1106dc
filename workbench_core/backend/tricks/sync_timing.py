"""Times each step by the clock, waiting for the device before every reading."""

import statistics
import time
from collections import deque
from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment.records import row


class SyncTiming(Trick[Options]):
    def code(self) -> Code:
        wait = "torch.get_device_module(device).synchronize()"
        return {
            "setup": "step_seconds = []",
            "before_step": f"{wait}\nstarted = time.perf_counter()",
            "after_step": f"{wait}\nstep_seconds.append(time.perf_counter() - started)",
            "end": 'print(f"A step took {np.median(step_seconds) * 1000:.2f} ms.")',
        }

    def apply(self) -> None:
        self._wait = self.train_state.timer.waits = torch.get_device_module(self.device).synchronize
        self._recent: deque[float] = deque(maxlen=1000)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._wait()
        self._started = time.perf_counter()

    def after_step(self, step: int) -> None:
        self._wait()
        self._recent.append(1000 * (time.perf_counter() - self._started))
        self.sink.emit(row("step_times/step", step, value=self._recent[-1]))
        if len(self._recent) == 1:
            self.report(
                "Each step's time, without loading its batch. The first ones warm caches up.",
                series=["step_times/step"],
                axes=["Step", "Time (ms)"],
            )

    def gather_evidence(self) -> None:
        if self._recent:
            self.prove(
                True,
                median_ms=statistics.median(self._recent),
                fastest_ms=min(self._recent),
                steps=len(self._recent),
            )

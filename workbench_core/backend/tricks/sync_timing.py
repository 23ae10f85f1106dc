"""Synchronised timing."""

import statistics
import time
from collections import deque
from collections.abc import Sequence

import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.records import row

_STEPS_IN_EVIDENCE = 1000


class SyncTiming(Trick[Options]):
    """Times each step by the clock, and waits for the device before every reading."""

    def code(self) -> Code:
        synchronize = "torch.get_device_module(device).synchronize()"
        imports = ("import time",)
        return {
            "setup": Snippet("step_seconds = []"),
            "before_step": Snippet(f"{synchronize}\nstarted = time.perf_counter()", imports),
            "after_step": Snippet(
                f"{synchronize}\nstep_seconds.append(time.perf_counter() - started)", imports
            ),
            "end": Snippet('print(f"A step took {np.median(step_seconds) * 1000:.2f} ms.")'),
        }

    def apply(self) -> None:
        self._synchronize = torch.get_device_module(self.device).synchronize
        self.train_state.timer.waits = self._synchronize
        self._recent_ms: deque[float] = deque(maxlen=_STEPS_IN_EVIDENCE)

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._synchronize()
        self._started = time.perf_counter()

    def after_step(self, step: int) -> None:
        self._synchronize()
        milliseconds = 1000 * (time.perf_counter() - self._started)
        self._recent_ms.append(milliseconds)
        self.sink.emit(row("step_times/step", step, value=milliseconds))
        if len(self._recent_ms) == 1:
            self.report(
                "Each step's time, without loading its batch. The first steps are slower, while "
                "caches fill.",
                series=["step_times/step"],
                axes=["Step", "Time (ms)"],
            )

    def gather_evidence(self) -> None:
        if self._recent_ms:
            self.prove(
                True,
                median_ms=statistics.median(self._recent_ms),
                fastest_ms=min(self._recent_ms),
                steps=len(self._recent_ms),
            )

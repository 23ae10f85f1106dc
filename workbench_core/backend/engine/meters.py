"""Turns each step's tensors into metric, speed and memory rows, with no device sync per step."""

import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.probes.memory import MemoryProbe
from workbench_core.backend.tasks.base import Tally
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Rows, row


class Diverged(RunFailed):
    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"{what} at step {step}: training diverged. Lower train.lr and start a new run; "
            "if AMP is on in fp16, try bf16."
        )


class StepMetrics:
    """Tallies stay on the device until `drain` fetches many steps at once."""

    def __init__(self, train_state: TrainState, sink: RecordSink) -> None:
        self._train_state, self._sink = train_state, sink
        self._tallies: dict[str, list[tuple[int, Tally]]] = defaultdict(list)
        self._rates: dict[int, float] = {}

    def add(self, step: int, tallies: dict[str, Tally], rate: float) -> None:
        if not self._train_state.ranks.is_main:
            return
        for name, tally in tallies.items():
            self._tallies[name].append((step, tally))
        self._rates[step] = rate

    def drain(self) -> None:
        """Emit the waiting points. Raises `Diverged` after emitting a loss that is not finite."""
        if not self._rates:
            return
        series = {
            name: (np.array([step for step, _ in points]), means([tally for _, tally in points]))
            for name, points in self._tallies.items()
        }
        series["lr"] = np.array(list(self._rates)), np.array(list(self._rates.values()))
        self._tallies.clear()
        self._rates.clear()
        faults: dict[int, float] = {}
        for phase in (phase for phase in self._train_state.phases if phase.name in series):
            steps, values = series[phase.name]
            faults.update(
                zip(steps[~np.isfinite(values)], values[~np.isfinite(values)], strict=True)
            )
        first = min(faults, default=None)
        for name, (steps, values) in series.items():
            kept = slice(None) if first is None else steps <= first
            columns = {"step": steps[kept], "value": values[kept]}
            self._sink.emit(Rows(f"metrics/train/{name}", columns))
        if first is not None:
            kind = "NaN" if np.isnan(faults[first]) else "infinite"
            raise Diverged(f"The loss became {kind}", first)


def means(tallies: Sequence[Tally]) -> np.ndarray:
    sums, weights = (_fetch(column) for column in zip(*tallies, strict=True))
    return sums / np.where(weights == 0, 1, weights)


def _fetch(values: tuple[Tensor | int, ...]) -> np.ndarray:
    tensors = [value for value in values if isinstance(value, Tensor)]
    return np.array(torch.stack(tensors).tolist() if tensors else values, float)


class Gauges:
    """Speed, the split of a step and memory, each averaged or sampled over a short window."""

    def __init__(self, train_state: TrainState, sink: RecordSink) -> None:
        self.timer, self._ranks = train_state.timer, train_state.ranks
        self.steps_per_second = 0.0
        self._memory = MemoryProbe(train_state.device)
        self._sink = sink
        self.restart()

    def restart(self) -> None:
        """Forget the window so far, so that a pause or a compile does not count as slowness."""
        self.timer.take()
        self.since, self._steps, self._samples = time.monotonic(), 0, 0

    def count(self, samples: int) -> None:
        self._steps += 1
        self._samples += samples

    def read(self, step: int) -> None:
        """Every rank calls this."""
        if not self._ranks.pool([True] * bool(self._steps)):
            return
        steps = self._steps or 1
        parts = {part: seconds / steps for part, seconds in self.timer.take().items()}
        seconds = max(time.monotonic() - self.since, 1e-9)
        rate = steps / seconds
        self.steps_per_second = 0.8 * (self.steps_per_second or rate) + 0.2 * rate
        memory = self._memory.sample()
        used = memory.get("cuda_allocated", memory["process"])
        ranks = self._ranks.gather(
            {"samples_per_second": self._samples / seconds, "memory": used, **parts}
        )
        speed = sum(rank["samples_per_second"] for rank in ranks)
        self._sink.emit(row("timing", step, samples_per_second=speed, **parts))
        for number, rank in enumerate(ranks if ranks[1:] else ()):
            self._sink.emit(row(f"ranks/{number}", step, **rank))
        for name, value in memory.items():
            self._sink.emit(row(f"memory/{name}", step, value=value))
        self.restart()

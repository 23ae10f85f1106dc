"""Turns each step's tensors into metric, speed and memory rows, with no device sync per step."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.probes.memory import MemoryProbe
from workbench_core.backend.tasks.base import Tally
from workbench_core.backend.training.state import TrainState
from workbench_core.backend.tricks.base import RecordSink
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Rows, row
from workbench_core.spec.experiment.remedies import DIVERGED


class Diverged(RunFailed):
    """The loss or the weights are no longer finite numbers."""

    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"{what} at step {step}: {DIVERGED}. Lower train.lr and start a new run; "
            "if AMP is on in fp16, try bf16."
        )


class _Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


class StepMetrics:
    """Keeps each step's tallies on the device, until `drain` fetches many steps at once."""

    def __init__(self, train_state: TrainState, sink: RecordSink) -> None:
        self._train_state = train_state
        self._sink = sink
        self._tallies: dict[str, dict[int, Tally]] = defaultdict(dict)
        """The tallies by the metric's name, and then by step."""
        self._learning_rates: dict[int, float] = {}

    def add(self, step: int, tallies: dict[str, Tally], learning_rate: float) -> None:
        if not self._train_state.ranks.is_main:
            return
        for name, tally in tallies.items():
            self._tallies[name][step] = tally
        self._learning_rates[step] = learning_rate

    def drain(self) -> None:
        """Emit the waiting points. Raises `Diverged` after emitting a loss that is not finite."""
        if not self._learning_rates:
            return
        curves = self._take_curves()
        bad_losses = self._nonfinite_losses(curves)
        first_bad_step = min(bad_losses, default=None)
        for name, (steps, values) in curves.items():
            kept = slice(None) if first_bad_step is None else steps <= first_bad_step
            columns = {"step": steps[kept], "value": values[kept]}
            self._sink.emit(Rows(f"metrics/train/{name}", columns))
        if first_bad_step is not None:
            kind = "NaN" if np.isnan(bad_losses[first_bad_step]) else "infinite"
            raise Diverged(f"The loss became {kind}", first_bad_step)

    def _take_curves(self) -> dict[str, _Curve]:
        curves = {}
        for name, by_step in self._tallies.items():
            curves[name] = _Curve(np.array(list(by_step)), _means(list(by_step.values())))
        rates = self._learning_rates
        curves["lr"] = _Curve(np.array(list(rates)), np.array(list(rates.values())))
        self._tallies.clear()
        self._learning_rates.clear()
        return curves

    def _nonfinite_losses(self, curves: dict[str, _Curve]) -> dict[int, float]:
        """The losses that are NaN or infinite, by step."""
        found: dict[int, float] = {}
        for phase in self._train_state.phases:
            if phase.name in curves:
                steps, values = curves[phase.name]
                bad = ~np.isfinite(values)
                found.update(zip(steps[bad], values[bad], strict=True))
        return found


def _means(tallies: Sequence[Tally]) -> np.ndarray:
    sums = _fetch([tally.sum for tally in tallies])
    weights = _fetch([tally.weight for tally in tallies])
    return sums / np.where(weights == 0, 1, weights)


def _fetch(values: Sequence[Tensor | int]) -> np.ndarray:
    """Copy values that are all tensors, or all integers, to the CPU in one transfer."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    return np.array(torch.stack(tensors).tolist() if tensors else values, float)


class Gauges:
    """Measures throughput, the time of each part of a step, and memory, over short intervals."""

    def __init__(self, train_state: TrainState, sink: RecordSink, counts_tokens: bool) -> None:
        self.steps_per_second = 0.0
        """A moving average over the intervals."""
        self._counts_tokens = counts_tokens
        self._timer = train_state.timer
        self._ranks = train_state.ranks
        self._memory = MemoryProbe(train_state.device)
        self._sink = sink
        self.restart()

    def restart(self) -> None:
        """Begin a new interval. Also call it after a pause or a compile, which is no slowness."""
        self._timer.take()
        self.since = time.monotonic()
        self._steps = 0
        self._samples = 0
        self._tokens: list[Tensor | int] = []

    def count(self, samples: int) -> None:
        """Note one step, in which this rank trained on that many samples."""
        self._steps += 1
        self._samples += samples

    def count_tokens(self, tokens: Tensor | int) -> None:
        """Note the tokens of one step, on all ranks together. They stay on the device for now."""
        self._tokens.append(tokens)

    def read(self, step: int) -> None:
        """Emit this interval's figures and begin the next. Every rank calls this."""
        if not self._ranks.any(self._steps > 0):
            return
        steps = max(self._steps, 1)
        parts = {part: seconds / steps for part, seconds in self._timer.take().items()}
        seconds = max(time.monotonic() - self.since, 1e-9)
        latest = steps / seconds
        self.steps_per_second = 0.8 * (self.steps_per_second or latest) + 0.2 * latest
        memory = self._memory.sample()
        used = memory.get("cuda_allocated", memory["process"])
        own = {"samples_per_second": self._samples / seconds, "memory": used, **parts}
        by_rank = self._ranks.gather(own)

        speeds = {"samples_per_second": sum(figures["samples_per_second"] for figures in by_rank)}
        if self._counts_tokens:
            speeds["tokens_per_second"] = _fetch(self._tokens).sum() / seconds
        self._sink.emit(row("timing", step, **speeds, **parts))
        if len(by_rank) > 1:
            for rank, figures in enumerate(by_rank):
                self._sink.emit(row(f"ranks/{rank}", step, **figures))
        for name, value in memory.items():
            self._sink.emit(row(f"memory/{name}", step, value=value))
        self.restart()

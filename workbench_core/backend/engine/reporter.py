"""Records what the training loop does: metrics, speed, progress, evidence and preview images."""

import time
from collections.abc import Sequence

import numpy as np
import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.engine.boundary import BoundaryRecorder
from workbench_core.backend.engine.meters import Gauges, StepMetrics
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.engine.step import StepResult
from workbench_core.backend.engine.training_clock import TrainingClock
from workbench_core.backend.engine.validation import Validation
from workbench_core.backend.probes.eager_pass import evaluating, leaving_no_trace
from workbench_core.backend.tasks.base import Tables
from workbench_core.spec.experiment.records import Fact, Rows, row
from workbench_core.spec.protocol.origins import BATCH_SAMPLES
from workbench_core.store.sample_scores import table_of

FLUSH_SECONDS = 0.2
GAUGE_SECONDS = 0.5
MOST_PREVIEWS = 100
_FEWEST_PREVIEWS = 10
_CLOSEST_PREVIEWS = 10
_CLOSEST_PREVIEWS_ON_A_GPU = 100
"""In steps. A GPU idles during a preview, which takes about as long as one of its short steps."""


class Reporter:
    """Turns the loop's steps into records. Nothing that it does changes the training."""

    def __init__(
        self, setup: Setup, position: Position, recorder: Recorder, clock: TrainingClock
    ) -> None:
        self._setup = setup
        self._position = position
        self._recorder = recorder
        self._clock = clock
        self._metrics = StepMetrics(setup.train_state, recorder)
        self._gauges = Gauges(setup.train_state, recorder, bool(setup.task.token_tally))
        self._boundary = BoundaryRecorder(setup, recorder)
        self._time_counted_until = time.monotonic()
        self._step_began = time.monotonic()
        recorder.emit_pending = self._metrics.drain

    def begin_step(self) -> None:
        self._recorder.progress["activity"] = "training"
        self._step_began = time.monotonic()

    def end_step(
        self, batches: Sequence[MicroBatch], result: StepResult, learning_rate: float, paused: bool
    ) -> None:
        """Note the step that has just been taken. A `paused` run gets a preview of each."""
        progress, step = self._recorder.progress, self._position.step
        progress["step"] = step
        progress["epoch"] = self._position.epoch
        self._metrics.add(step, result.tallies, learning_rate)
        self._gauges.count(sum(batch.size for batch in batches))
        if name := self._setup.task.token_tally:
            self._gauges.count_tokens(result.tallies[name].weight)
        if progress["activity"] == "compiling":  # A trick announced that during this step.
            seconds = time.monotonic() - self._step_began
            progress["compiling_seconds"] = progress.get("compiling_seconds", 0) + seconds
            progress["activity"] = "training"
            self._gauges.restart()
        if paused or self._preview_is_due(step):
            self._clock.stop()
            self._preview(batches[-1], result)

    def record_boundary(self, finished: bool, paused: bool) -> None:
        """Record the decision boundary, if the run has one, as often as previews and at the end."""
        step = self._position.step
        if self._boundary.applies and (finished or paused or self._preview_is_due(step)):
            self._clock.stop()
            self._boundary.record(step, finished)

    def record_scores(self, split: str, scores: dict[str, float]) -> None:
        for name, value in scores.items():
            self._recorder.emit(row(f"metrics/{split}/{name}", self._position.step, value=value))

    def record_sample_scores(self, validation: Validation) -> None:
        for part, scores in validation.sample_scores_by_part().items():
            self._recorder.emit(scores.to_rows(table_of(part), self._position.step))

    def show(self, tables: Tables) -> None:
        """Record a task's pictures at the current step."""
        for name, columns in tables.items():
            length = len(next(iter(columns.values())))
            steps = np.full(length, self._position.step, np.int64)
            self._recorder.emit(Rows(f"images/{name}", {"step": steps, **columns}))

    def flush_is_due(self, now: float) -> bool:
        # Validation flushes too, so with very short epochs the gauges would never get their turn.
        are_gauges_late = now - self._gauges.since >= GAUGE_SECONDS + FLUSH_SECONDS
        return are_gauges_late or now - self._recorder.flushed_at >= FLUSH_SECONDS

    def gauges_are_due(self, now: float) -> bool:
        return now - self._gauges.since >= GAUGE_SECONDS

    def flush_metrics(self) -> None:
        """Write out the metrics of the latest steps."""
        self._clock.stop()
        self._count_time()
        self._metrics.drain()
        self._recorder.flush()

    def report(self, finished: bool) -> None:
        """Write out the metrics, the gauges and the tricks' evidence. Every rank calls this."""
        setup, position, progress = self._setup, self._position, self._recorder.progress
        self._clock.stop()
        self._count_time()
        self._metrics.drain()
        self._gauges.read(position.step)
        if position.step:
            epoch = position.epoch + position.consumed / len(setup.dataset.train)
            clock = row("clock", position.step, epoch=epoch, seconds=progress["seconds"])
            self._recorder.emit(clock)
        self._recorder.emit(Fact("tricks", setup.tricks.report(final=finished)))
        if steps_per_second := self._gauges.steps_per_second:
            progress["seconds_left"] = (setup.total_steps - position.step) / steps_per_second
        self._recorder.flush()

    def restart_clocks(self) -> None:
        """Call this after a pause, whose time must not count."""
        self._time_counted_until = time.monotonic()
        self._gauges.restart()

    def _count_time(self) -> None:
        now, progress = time.monotonic(), self._recorder.progress
        progress["seconds"] = progress.get("seconds", 0) + now - self._time_counted_until
        self._time_counted_until = now

    def _preview_is_due(self, step: int) -> bool:
        total = self._setup.total_steps
        every = max(_CLOSEST_PREVIEWS, total // MOST_PREVIEWS)
        if self._setup.train_state.device.type != "cpu":
            every = max(every, min(_CLOSEST_PREVIEWS_ON_A_GPU, total // _FEWEST_PREVIEWS))
        return step in (1, total) or step % every == 0

    def _preview(self, batch: MicroBatch, result: StepResult) -> None:
        train_state = self._setup.train_state
        if not train_state.ranks.is_main or batch.size == 0:
            return
        models = train_state.models
        with (
            leaving_no_trace(models.values(), train_state.device),
            evaluating(models.values()),
            torch.no_grad(),
        ):
            data, outputs = train_state.for_preview(batch.data, result.outputs)
            tables = self._setup.task.preview(models, data, outputs)
        if "batch" in tables and self._setup.task.entry.predicts_from != "noise":
            samples = batch.samples[: len(tables["batch"]["pixels"])].astype(np.int64)
            steps = np.full(len(samples), self._position.step, np.int64)
            # A table of its own, since an older run's table could not gain a column on resuming.
            self._recorder.emit(Rows(BATCH_SAMPLES, {"step": steps, "sample": samples}))
        self.show(tables)

"""The loop around the step: epochs, validation, commands, records and checkpoints."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from workbench_core.data.batch import MicroBatch
from workbench_core.data.order import epoch_order
from workbench_core.engine.bad_samples import BadSamples
from workbench_core.engine.control import Control
from workbench_core.engine.evaluation import evaluate
from workbench_core.engine.meters import Diverged, Gauges, StepMetrics
from workbench_core.engine.recorder import Recorder
from workbench_core.engine.setup import Setup
from workbench_core.engine.state import Position, capture
from workbench_core.engine.step import StepResult, train_step
from workbench_core.errors import RunFailed
from workbench_core.experiment.records import Fact, Rows, Status, row
from workbench_core.store.writer import RunWriter

FLUSH_SECONDS = 0.2
GAUGE_SECONDS = 0.5
MOST_PREVIEWS = 100
_NOTHING_READ = "No batch of training samples can be read. 'trickbench check-data' says why."


class Loop:
    def __init__(
        self,
        setup: Setup,
        position: Position,
        writer: RunWriter,
        recorder: Recorder,
        control: Control,
    ) -> None:
        self._setup, self._position = setup, position
        self._writer, self._recorder = writer, recorder
        self._control = control
        self._bad_samples = BadSamples(setup.loader, recorder)
        self._metrics = StepMetrics(setup.rig, recorder)
        self._gauges = Gauges(setup.rig.device, recorder)
        self._saved_at = replace(position) if position.step else None
        self._next_checkpoint = time.monotonic() + self._checkpoint_gap(0)
        self._counted_until = time.monotonic()
        recorder.before_announcing = self._metrics.drain

    def run(self) -> Status:
        self._recorder.announce("training")
        self._checkpoint()
        with closing(self._steps()) as steps:
            while not self._finished():
                self._keep_up()
                if not self._control.may_step(self._paused):
                    return self._close("stopped")
                self._advance(steps)
        if not self._position.step:
            raise RunFailed(_NOTHING_READ)
        return self._close("finished")

    def _finished(self) -> bool:
        train, position = self._setup.experiment.train, self._position
        if train.steps == "auto":
            return position.epoch >= train.epochs
        return position.step >= train.steps

    def _steps(self) -> Generator[tuple[int, list[MicroBatch]], None, None]:
        """From the position on: the samples of the epoch consumed after a step, and its batches."""
        setup, position = self._setup, self._position
        while True:
            order = epoch_order(setup.corpus.train, setup.experiment.seed, position.epoch)
            start, first_step = position.consumed, position.step
            ends = [start + n for n in setup.cut.step_ends(len(order) - start)]
            shares = [setup.cut.share(order[a:b]) for a, b in pairwise([start, *ends])]
            with closing(setup.loader.load(list(chain(*shares)), position.epoch)) as batches:
                for end, share in zip(ends, shares, strict=True):
                    yield end, list(filter(self._usable, islice(batches, len(share))))
            if position.step == first_step and not start:
                raise RunFailed(_NOTHING_READ)

    def _usable(self, batch: MicroBatch) -> bool:
        if batch.size == 1 and self._setup.cut.no_singles and self._setup.loader.bad:
            self._recorder.warn("Skipped a sample left alone in its batch: BatchNorm needs two.")
            return False
        return batch.size > 0

    def _advance(self, steps: Iterator[tuple[int, list[MicroBatch]]]) -> None:
        """One step and the validation that it calls for, so no checkpoint falls between them."""
        position, corpus = self._position, self._setup.corpus
        self._gauges.timer.mark(None)
        position.consumed, batches = next(steps)
        self._gauges.timer.mark("data")
        self._bad_samples.review()
        if batches:
            self._train(batches)
        if position.consumed == len(corpus.train):
            position.epoch, position.consumed = position.epoch + 1, 0
        if not position.consumed or self._finished():
            self._score("val", corpus.val)
        if self._finished() and self._setup.experiment.train.score_test:
            self._score("test", corpus.test)

    def _train(self, batches: Sequence[MicroBatch]) -> None:
        setup, progress, step = self._setup, self._recorder.progress, self._position.step + 1
        progress["activity"] = "training"
        setup.tricks.before_step(step, batches)
        rate = float(next(iter(setup.rig.optimizers.values())).param_groups[0]["lr"])
        self._gauges.timer.mark(None)
        result = train_step(setup.rig, batches, self._gauges.timer)
        setup.tricks.after_step(step)
        self._position.step = step
        progress.update(step=step, epoch=self._position.epoch)
        self._metrics.add(step, result.tallies, rate)
        self._gauges.count(sum(batch.size for batch in batches))
        if progress["activity"] != "training":
            progress["activity"] = "training"
            self._gauges.restart()
        every = max(10, setup.total_steps // MOST_PREVIEWS)
        if step in (1, setup.total_steps) or step % every == 0 or self._control.paused:
            self._preview(batches[-1], result)

    def _preview(self, batch: MicroBatch, result: StepResult) -> None:
        if columns := self._setup.task.preview(batch.data, result.outputs):
            steps = np.full(len(columns["pixels"]), self._position.step, np.int64)
            self._recorder.emit(Rows("images/batch", {"step": steps, **columns}))

    def _score(self, split: str, samples: np.ndarray) -> None:
        if len(samples):
            self._recorder.announce("validating")
            for name, value in evaluate(self._setup, samples).items():
                self._recorder.emit(
                    row(f"metrics/{split}/{name}", self._position.step, value=value)
                )
            self._bad_samples.review()
            self._recorder.announce("training")

    def _keep_up(self) -> None:
        now = time.monotonic()
        if now >= self._next_checkpoint:
            self._checkpoint()
        elif now - self._recorder.flushed_at >= FLUSH_SECONDS:
            self._report(gauges=now - self._gauges.since >= GAUGE_SECONDS)

    def _report(self, gauges: bool = True) -> None:
        now, progress = time.monotonic(), self._recorder.progress
        progress["seconds"] = progress.get("seconds", 0) + now - self._counted_until
        self._counted_until = now
        self._metrics.drain()
        if gauges:
            self._gauges.read(self._position.step)
            self._recorder.emit(Fact("tricks", self._setup.tricks.report()))
            if rate := self._gauges.steps_per_second:
                progress["seconds_left"] = (self._setup.total_steps - self._position.step) / rate
        self._recorder.flush()

    def _checkpoint(self) -> None:
        self._report()
        start, step = time.monotonic(), self._position.step
        if self._position != self._saved_at:
            state = capture(self._setup, self._position)
            for weights in state["models"].values():
                for key, values in weights.items():
                    if np.isnan(values).any():  # It must not push a sound checkpoint out.
                        raise Diverged(f"The weights '{key}' became NaN", step)
            self._writer.checkpoint(step, state)
            self._saved_at = replace(self._position)
        end = time.monotonic()
        self._next_checkpoint = end + self._checkpoint_gap(end - start)

    def _checkpoint_gap(self, cost: float) -> float:
        wanted = self._setup.experiment.train.checkpoint_seconds
        return max(5.0, 50 * cost) if wanted == "auto" else wanted

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._checkpoint()
        self._recorder.announce("paused")
        yield
        self._counted_until = time.monotonic()
        self._gauges.restart()
        if not self._control.paused:
            self._recorder.announce("training")

    def _close(self, status: Status) -> Status:
        self._recorder.progress["activity"] = "saving"
        self._checkpoint()
        return status

"""The loop around the step: epochs, validation, commands, records and checkpoints."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.engine.bad_samples import BadSamples
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.feeding import NOTHING_READ, steps_from
from workbench_core.backend.engine.meters import Diverged, Gauges, StepMetrics
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.setup import Position, Setup
from workbench_core.backend.engine.snapshot import capture
from workbench_core.backend.engine.step import StepResult, train_step
from workbench_core.backend.probes.eager_pass import evaluating, forked_rng
from workbench_core.backend.tasks.base import Tables
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Fact, Rows, Status, row

FLUSH_SECONDS = 0.2
GAUGE_SECONDS = 0.5
MOST_PREVIEWS = 100


class Loop:
    """Every rank runs it, and they agree on each decision that depends on a clock."""

    def __init__(
        self, setup: Setup, position: Position, recorder: Recorder, control: Control
    ) -> None:
        self._setup, self._position, self._ranks = setup, position, setup.train_state.ranks
        self._recorder, self._control = recorder, control
        self._bad_samples = BadSamples(setup.loader, recorder, self._ranks)
        self._metrics = StepMetrics(setup.train_state, recorder)
        self._gauges = Gauges(setup.train_state, recorder)
        self._saved_at: Position | None = None
        self._next_checkpoint = time.monotonic() + self._checkpoint_gap(0)
        self._counted_until = time.monotonic()
        recorder.before_announcing = self._metrics.drain

    def run(self, until: int | None) -> Status | None:
        """None if a change is due: at the step `until`, or one that the user has asked for."""
        self._recorder.announce("training")
        self._checkpoint()
        with closing(steps_from(self._position, self._setup, self._recorder)) as steps:
            while (
                due := until is not None and self._position.step >= until
            ) or not self._finished():
                self._keep_up()
                goes_on = due or self._control.may_step(self._paused)
                if due or self._control.changes:
                    self._report()
                    return None
                if not goes_on:
                    return self._close("stopped")
                self._advance(steps)
        if not self._position.step:
            raise RunFailed(NOTHING_READ)
        return self._close("finished")

    def _finished(self) -> bool:
        train, position = self._setup.experiment.train, self._position
        if self._setup.train_state.finished_early:
            return True
        if train.steps == "auto":
            return position.epoch >= train.epochs
        return position.step >= train.steps

    def _advance(self, steps: Iterator[tuple[int, list[MicroBatch]]]) -> None:
        """One step and the validation that it calls for, so no checkpoint falls between them."""
        setup, position = self._setup, self._position
        self._gauges.timer.mark(None)
        position.consumed, batches = next(steps)
        samples, news = self._ranks.all_reduce(sum(b.size for b in batches), self._bad_samples.news)
        self._gauges.timer.mark("data")
        if news:
            self._bad_samples.review()
        if samples:
            self._train(batches, samples)
        if position.consumed == len(setup.dataset.train):
            position.epoch, position.consumed = position.epoch + 1, 0
        if not position.consumed or self._finished():
            scores = self._score("val", setup.train_state.scored)
            for trick in setup.tricks if scores else ():
                trick.after_validation(position.step, scores)
        if self._finished():
            setup.tricks.finish()
            if setup.experiment.train.score_test:
                self._score("test", setup.train_state.result)

    def _train(self, batches: Sequence[MicroBatch], samples: int) -> None:
        setup, progress, step = self._setup, self._recorder.progress, self._position.step + 1
        progress["activity"], began = "training", time.monotonic()
        for trick in setup.tricks:
            trick.before_step(step, batches)
        rate = max(group["lr"] for group in setup.train_state.groups())
        self._gauges.timer.mark(None)
        result = train_step(setup.train_state, batches, samples, step)
        for trick in setup.tricks:
            trick.after_step(step)
        self._position.step = step
        progress.update(step=step, epoch=self._position.epoch)
        self._metrics.add(step, result.tallies, float(rate))
        self._gauges.count(sum(batch.size for batch in batches))
        if progress["activity"] != "training":
            apart = f"{progress['activity']}_seconds"
            progress.update(
                {apart: progress.get(apart, 0) + time.monotonic() - began}, activity="training"
            )
            self._gauges.restart()
        every = max(10, setup.total_steps // MOST_PREVIEWS)
        due = step in (1, setup.total_steps) or step % every == 0 or self._control.paused
        if due and self._ranks.is_main and batches[-1].size:
            self._preview(batches[-1], result)

    def _preview(self, batch: MicroBatch, result: StepResult) -> None:
        train_state = self._setup.train_state
        with (
            evaluating(train_state.models.values()),
            forked_rng(train_state.device),
            torch.no_grad(),
        ):
            self._show(self._setup.task.preview(train_state.models, batch.data, result.outputs))

    def _show(self, tables: Tables) -> None:
        for name, columns in tables.items():
            steps = np.full(len(next(iter(columns.values()))), self._position.step, np.int64)
            self._recorder.emit(Rows(f"images/{name}", {"step": steps, **columns}))

    def _score(self, split: str, models: dict[str, nn.Module]) -> dict[str, float]:
        if not len(samples := self._setup.dataset.splits[split]):
            return {}
        self._recorder.announce("validating")
        scores, exhibits = evaluate(self._setup, models, samples)
        self._show(exhibits if split == "val" else {})
        for name, value in scores.items():
            self._recorder.emit(row(f"metrics/{split}/{name}", self._position.step, value=value))
        if self._ranks.all_reduce(self._bad_samples.news)[0]:
            self._bad_samples.review()
        self._recorder.announce("training")
        return scores

    def _keep_up(self) -> None:
        now = time.monotonic()
        flush = now - self._recorder.flushed_at >= FLUSH_SECONDS
        due = (
            now >= self._next_checkpoint,
            flush,
            flush and now - self._gauges.since >= GAUGE_SECONDS,
        )
        checkpoint, report, gauges = self._ranks.all_reduce(
            *(each and self._ranks.is_main for each in due)
        )
        if checkpoint:
            self._checkpoint()
        elif report:
            self._report(bool(gauges))

    def _report(self, gauges: bool = True) -> None:
        now, progress = time.monotonic(), self._recorder.progress
        progress["seconds"] = progress.get("seconds", 0) + now - self._counted_until
        self._counted_until = now
        self._metrics.drain()
        if gauges:
            self._gauges.read(self._position.step)
            epoch = self._position.epoch + self._position.consumed / len(self._setup.dataset.train)
            if self._position.step:
                self._recorder.emit(
                    row("clock", self._position.step, epoch=epoch, seconds=progress["seconds"])
                )
            self._recorder.emit(Fact("tricks", self._setup.tricks.report(final=self._finished())))
            if rate := self._gauges.steps_per_second:
                progress["seconds_left"] = (self._setup.total_steps - self._position.step) / rate
        self._recorder.flush()

    def _checkpoint(self) -> None:
        self._report()
        start, step = time.monotonic(), self._position.step
        if self._position != self._saved_at:
            self._recorder.pool_warnings()
            if (state := capture(self._setup, self._position)) and self._recorder.writer:
                for key, values in chain(
                    *(weights.items() for weights in state["models"].values())
                ):
                    if np.isnan(values).any():  # It must not push a sound checkpoint out.
                        raise Diverged(f"The weights '{key}' became NaN", step)
                self._recorder.writer.checkpoint(step, state)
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

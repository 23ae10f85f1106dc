"""The loop around the training step: epochs, validation, commands and checkpoints."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.engine.bad_samples import BadSamples
from workbench_core.backend.engine.batches import NOTHING_READ, StepBatches, steps_from
from workbench_core.backend.engine.checkpoints import Checkpointer
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.reporter import Reporter
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.engine.step import train_step
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Status


class Loop:
    """Trains with one `Setup`. Every rank runs it, and rank 0's clock decides for all of them."""

    def __init__(
        self, setup: Setup, position: Position, recorder: Recorder, control: Control
    ) -> None:
        self._setup = setup
        self._position = position
        self._recorder = recorder
        self._control = control
        self._ranks = setup.train_state.ranks
        self._bad_samples = BadSamples(setup.loader, recorder, self._ranks)
        self._reporter = Reporter(setup, position, recorder)
        self._checkpointer = Checkpointer(setup, position, recorder)

    def run(self, next_change: int | None) -> Status | None:
        """Train to the end, and return how the run ended.

        Returns None when the experiment must change first: at the step `next_change`, or because
        the user has asked for a change.
        """
        self._recorder.announce("training")
        self._checkpoint()
        with closing(steps_from(self._position, self._setup, self._recorder)) as steps:
            while True:
                change_is_due = next_change is not None and self._position.step >= next_change
                if self._finished() and not change_is_due:
                    break
                self._report_or_checkpoint_if_due()
                may_step = change_is_due or self._control.may_step(self._paused)
                if change_is_due or self._control.changes:
                    self._reporter.report(self._finished())
                    return None
                if not may_step:
                    return self._close("stopped")
                self._advance(steps)
        if self._position.step == 0:
            raise RunFailed(NOTHING_READ)
        return self._close("finished")

    def _advance(self, steps: Iterator[StepBatches]) -> None:
        """Take one step and any validation after it, so that no checkpoint falls between them."""
        setup, position, timer = self._setup, self._position, self._setup.train_state.timer
        timer.mark(None)
        position.consumed, batches = next(steps)
        own_samples = sum(batch.size for batch in batches)
        samples, needs_review = self._ranks.all_reduce(own_samples, self._bad_samples.needs_review)
        timer.mark("data")
        if needs_review:
            self._bad_samples.review()
        if samples:
            self._train(batches, samples)

        end_of_epoch = position.consumed == len(setup.dataset.train)
        if end_of_epoch:
            position.epoch += 1
            position.consumed = 0
        if end_of_epoch or self._finished():
            self._validate()
        if self._finished():  # A trick may have just ended the run, so ask again.
            setup.tricks.finish()
            if setup.experiment.train.score_test:
                self._score("test", setup.train_state.final_models)

    def _train(self, batches: Sequence[MicroBatch], samples: int) -> None:
        setup, step = self._setup, self._position.step + 1
        self._reporter.begin_step()
        for trick in setup.tricks:
            trick.before_step(step, batches)
        learning_rate = max(group["lr"] for group in setup.train_state.groups())
        setup.train_state.timer.mark(None)
        result = train_step(setup.train_state, batches, samples, step)
        for trick in setup.tricks:
            trick.after_step(step)
        self._position.step = step
        self._reporter.end_step(batches, result, float(learning_rate), self._control.paused)

    def _validate(self) -> None:
        if scores := self._score("val", self._setup.train_state.validated_models):
            for trick in self._setup.tricks:
                trick.after_validation(self._position.step, scores)

    def _score(self, split: str, models: dict[str, nn.Module]) -> dict[str, float]:
        """Evaluate the models on a split and record the scores. An empty split has none."""
        samples = self._setup.dataset.splits[split]
        if len(samples) == 0:
            return {}
        self._recorder.announce("validating")
        scores, pictures = evaluate(self._setup, models, samples)
        if split == "val":
            self._reporter.show(pictures)
        self._reporter.record_scores(split, scores)
        if self._ranks.any(self._bad_samples.needs_review):
            self._bad_samples.review()
        self._recorder.announce("training")
        return scores

    def _finished(self) -> bool:
        train = self._setup.experiment.train
        if self._setup.train_state.finished_early:
            return True
        if train.steps == "auto":
            return self._position.epoch >= train.epochs
        return self._position.step >= train.steps

    def _report_or_checkpoint_if_due(self) -> None:
        now = time.monotonic()
        due = [False, False, False]
        if self._ranks.is_main:
            due = [
                self._checkpointer.is_due(now),
                self._reporter.flush_is_due(now),
                self._reporter.gauges_are_due(now),
            ]
        checkpoint, flush, gauges = self._ranks.all_reduce(*due)
        if checkpoint:
            self._checkpoint()
        elif flush and gauges:
            self._reporter.report(self._finished())
        elif flush:
            self._reporter.flush_metrics()

    def _checkpoint(self) -> None:
        self._reporter.report(self._finished())  # A checkpoint must not be ahead of the records.
        self._checkpointer.save()

    @contextmanager
    def _paused(self) -> Iterator[None]:
        self._checkpoint()
        self._recorder.announce("paused")
        yield
        self._reporter.restart_clocks()
        if not self._control.paused:
            self._recorder.announce("training")

    def _close(self, status: Status) -> Status:
        self._recorder.progress["activity"] = "saving"
        self._checkpoint()
        return status

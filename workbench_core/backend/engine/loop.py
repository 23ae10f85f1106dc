"""The loop around the training step: epochs, validation, commands and checkpoints."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
from torch import nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.engine.bad_samples import BadSamples
from workbench_core.backend.engine.batches import NOTHING_READ, StepBatches, steps_from
from workbench_core.backend.engine.checkpoints import Checkpointer
from workbench_core.backend.engine.control import Control
from workbench_core.backend.engine.evaluation import evaluate
from workbench_core.backend.engine.meters import Diverged
from workbench_core.backend.engine.norm_check import check_batch_norm, is_worth_checking
from workbench_core.backend.engine.position import Position
from workbench_core.backend.engine.recorder import Recorder
from workbench_core.backend.engine.reporter import Reporter
from workbench_core.backend.engine.setup import Setup
from workbench_core.backend.engine.spot_checks import SpotChecks
from workbench_core.backend.engine.step import train_step
from workbench_core.backend.engine.timed_curve import CurveRecorder
from workbench_core.backend.engine.training_clock import TrainingClock
from workbench_core.backend.engine.validation import Validation
from workbench_core.backend.tasks.base import Tally
from workbench_core.errors import RunFailed
from workbench_core.spec.experiment.records import Status
from workbench_core.store.sample_scores import Part


class Loop:
    """Trains with one `Setup`. Every rank runs it, and rank 0's clock decides for all of them."""

    def __init__(
        self,
        setup: Setup,
        position: Position,
        recorder: Recorder,
        control: Control,
        clock: TrainingClock,
    ) -> None:
        self._setup = setup
        self._position = position
        self._recorder = recorder
        self._control = control
        self._clock = clock
        self._ranks = setup.train_state.ranks
        self._bad_samples = BadSamples(setup.loader, recorder, self._ranks)
        self._reporter = Reporter(setup, position, recorder, clock)
        self._curve = CurveRecorder(setup, position, recorder)
        self._spot_checks = SpotChecks(setup, position, self._reporter)
        self._checkpointer = Checkpointer(setup, position, recorder)
        self._last_validation: Validation | None = None
        """The validation after the run's last step, if this loop has taken that step."""
        self._last_tallies: dict[str, Tally] = {}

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
        self._score_result()
        return self._close("finished")

    def _advance(self, steps: Iterator[StepBatches]) -> None:
        """Take one step and any validation after it, so that no checkpoint falls between them."""
        setup, position, timer = self._setup, self._position, self._setup.train_state.timer
        self._clock.start()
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
        validation_is_due = end_of_epoch and setup.experiment.train.validates_after(position.epoch)
        if validation_is_due or self._finished():
            self._clock.stop()
            validation = self._validate()
            self._last_validation = validation if self._finished() else None
            self._spot_checks.after_validation(validation, self._finished())
        if self._spot_checks.is_due:
            self._clock.stop()
            self._spot_checks.check()
        if self._curve.is_due(self._finished()):
            self._clock.stop()
            self._curve.record(self._finished())
        if self._finished():  # A trick may have just ended the run, so ask again.
            setup.tricks.finish()
            if setup.experiment.train.score_test:
                test = self._evaluate(setup.train_state.final_models, setup.dataset.test)
                self._score("test", test)
        if position.step and (samples or self._finished()):
            self._reporter.record_boundary(self._finished(), self._control.paused)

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
        self._last_tallies = result.tallies
        self._reporter.end_step(batches, result, float(learning_rate), self._control.paused)

    def _validate(self) -> Validation:
        setup = self._setup
        validation = self._evaluate(setup.train_state.validated_models, setup.dataset.validated)
        self._reporter.show(validation.pictures())
        if scores := self._score("val", validation):
            for trick in setup.tricks:
                trick.after_validation(self._position.step, scores)
            self._check_batch_norm(validation, scores)
        return validation

    def _check_batch_norm(self, validation: Validation, scores: dict[str, float]) -> None:
        """If the scores call for it: after the 1st, 2nd, 4th, 8th... validation, and the last."""
        position, every = self._position, self._setup.experiment.train.validate_every
        is_due = self._finished() or (position.epoch // every).bit_count() == 1
        if not is_due or not is_worth_checking(self._last_tallies, scores):
            return
        if losses := check_batch_norm(self._setup, validation.samples, position.step):
            self._recorder.emit(losses)

    def _score_result(self) -> None:
        """Record each validation sample's score under the weights that the run ends with."""
        dataset, train_state = self._setup.dataset, self._setup.train_state
        validation = self._last_validation
        has_earlier_weights = self._ranks.any(not train_state.ends_with_validated_weights())
        if validation is None or has_earlier_weights:
            validation = self._evaluate(train_state.final_models, dataset.validated)
        self._check_last_update(validation)
        if dataset.options.hold_back:
            held_back = np.setdiff1d(dataset.val, dataset.validated)
            validation = validation.joined(self._evaluate(train_state.final_models, held_back))
            if not self._score("held_back", validation, "held_back"):
                self._recorder.warn("No held-back sample can be read, so the run has no score.")
        if self._ranks.is_main:
            self._reporter.record_sample_scores(validation)

    def _check_last_update(self, validation: Validation) -> None:
        """Fail if the last update has ruined the weights, which no later step's loss can show."""
        if len(validation.samples) and validation.is_finite:
            return
        setup = self._setup
        one_batch = setup.dataset.train[: setup.batch_plan.batch_size]
        if not self._evaluate(setup.train_state.final_models, one_batch).is_finite:
            raise Diverged("The model's outputs stopped being finite", self._position.step)
        if len(validation.samples):
            self._recorder.warn(
                "The model's outputs are not finite on some validation samples, though they are "
                "on training samples. Look for NaN or huge values in the validation data."
            )

    def _evaluate(self, models: dict[str, nn.Module], samples: np.ndarray) -> Validation:
        if len(samples) == 0:
            return Validation(self._setup.task, [])
        self._recorder.announce("validating")
        validation = evaluate(self._setup, models, samples, self._finished())
        if self._ranks.any(self._bad_samples.needs_review):
            self._bad_samples.review()
        return validation

    def _score(self, name: str, validation: Validation, part: Part = "all") -> dict[str, float]:
        """Work out the scores on rank 0, and record them under that name."""
        scores = self._ranks.broadcast(validation.scores(part) if self._ranks.is_main else {})
        self._reporter.record_scores(name, scores)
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

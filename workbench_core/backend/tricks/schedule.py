"""Learning-rate schedules. Their shapes are in `spec.catalog.schedules`."""

import math
from collections.abc import Sequence
from typing import TypedDict

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.backend.tricks.schedule_code import schedule_code, short_schedule_code
from workbench_core.backend.tricks.score_tracking import too_few_validations
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.schedules import Curve
from workbench_core.spec.experiment.batch_plan import batch_plan_of

_PLATEAU_THRESHOLD = 1e-4
"""The relative fall of the loss that counts as progress, as in torch's ReduceLROnPlateau."""
_MOST_AUTO_RANKS = 8
"""The number of ranks to allow for when the machine decides it."""


class ScheduleState(TypedDict):
    """How far the schedule has come."""

    done: int | None
    """The updates that have advanced it. It is None before its first step."""
    drops: int
    """How often a plateau has lowered the rate."""
    waited: int
    """The validations since the loss last fell."""
    best: float
    """The lowest validation loss so far."""


class Schedule(Trick[trick_options.Schedule, ScheduleState]):
    """Moves the learning rate along a curve. An update that the scaler skips does not count."""

    def unsupported_reason(self) -> str | None:
        if self.options.kind == "plateau" and not len(self.task.dataset.val):
            return "A plateau schedule needs a validation split. Raise data.validation."
        if self.options.kind == "plateau" and self.task.experiment.train.validate_every == 0:
            return (
                "A plateau schedule needs validations during the run. "
                "Set train.validate_every to 1 or more."
            )
        if self.options.kind == "constant" and not Curve(self.options, 1).warmup_fraction:
            return "A constant schedule with no warm-up changes nothing. Give it a warm-up."
        return None

    def warning(self) -> str | None:
        if self.options.kind != "plateau":
            return None
        # The first validation sets the loss to beat, and the rate drops once patience is exceeded.
        return too_few_validations(self, 2 + self.options.patience)

    def code(self) -> Code:
        return schedule_code(self.options, self._fewest_steps())

    def short_code(self) -> ShortCode:
        return short_schedule_code(self.options, self._fewest_steps())

    def _fewest_steps(self) -> int:
        """A lower bound on the run's length, which is not known before the ranks have started."""
        train = self.experiment.train
        if train.steps != "auto":
            return train.steps
        ranks = self.experiment.ranks
        plan = batch_plan_of(self.experiment, _MOST_AUTO_RANKS if ranks == "auto" else ranks)
        return train.epochs * max(len(self.task.dataset.train) // plan.effective_batch, 1)

    def start(self, total_steps: int) -> None:
        self._curve = Curve(self.options, total_steps)
        self._peak_rates = [group["lr"] for group in self.train_state.groups()]
        self._state: ScheduleState = {"done": None, "drops": 0, "waited": 0, "best": math.inf}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        done = self._state["done"]
        if done is None:  # A branch may switch the schedule on part-way through a run.
            done = step - 1
            self._state["done"] = done
        self._factor = self._curve.factor(done, self._state["drops"])
        for group, peak in zip(self.train_state.groups(), self._peak_rates, strict=True):
            group["lr"] = peak * self._factor
        if self.train_state.scaler.is_enabled():
            self._scale_before_step = self.train_state.loss_scale()

    def after_step(self, step: int) -> None:
        assert self._state["done"] is not None
        if not self._update_was_skipped():
            self._state["done"] += 1
        rate = max(self._peak_rates) * self._factor
        self.prove(
            self.effective or self._factor != 1,
            first_rate=self.number_so_far("first_rate", rate),
            highest_rate=max(self.number_so_far("highest_rate", rate), rate),
            last_rate=rate,
            steps_advanced=self._state["done"],
        )

    def _update_was_skipped(self) -> bool:
        """With fp16 this waits for the GPU, since the next step's rate depends on the answer."""
        if not self.train_state.scaler.is_enabled():
            return False
        # The scaler lowers its scale exactly when it has skipped the update.
        return bool(self.train_state.loss_scale() < self._scale_before_step)

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        if self.options.kind != "plateau":
            return
        # A task without a validation loss, such as a GAN, is followed by its first score.
        loss = scores.get("loss", next(iter(scores.values())))
        state = self._state
        state["waited"] += 1
        if loss < state["best"] * (1 - _PLATEAU_THRESHOLD):
            state["best"] = loss
            state["waited"] = 0
        elif state["waited"] > self.options.patience:
            state["drops"] += 1
            state["waited"] = 0

    def finish(self) -> None:
        if not self.effective:
            self.evidence["reason"] = "The run ended before the rate first changed."

    def state_dict(self) -> ScheduleState:
        return self._state

    def load_state_dict(self, state: ScheduleState) -> None:
        self._state |= state

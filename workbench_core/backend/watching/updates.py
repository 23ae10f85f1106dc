"""Follows the optimizer that trains the model: its learning rate, and where a step's time goes."""

import time
from weakref import WeakKeyDictionary, ref

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from workbench_core.backend.probes.timing import StepTimer
from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.models import device_of, tensors_in
from workbench_core.backend.watching.tap import Call, Tap

_SECONDS_BETWEEN_TIMED_STEPS = 0.5


class TimedStep:
    """Listens to one step, from the end of one update to the end of the next."""

    def __init__(self, device: torch.device, faults: Faults) -> None:
        self.samples = 0
        self.timer = StepTimer(device)
        self.timer.mark(None)
        self._faults = faults
        self._in_forward = False
        self._has_counted_batch = False

    def call_began(self, module: nn.Module) -> None:
        if not self._in_forward:
            self._in_forward = True
            self._has_counted_batch = False
            self.timer.mark("data")

    def module_ran(self, module: nn.Module, output: object) -> None:
        pass

    def call_ended(self, call: Call) -> None:
        batches = (each for each in tensors_in((call.args, call.kwargs)) if each.ndim)
        if not self._has_counted_batch and (batch := next(batches, None)) is not None:
            self._has_counted_batch = True
            self.samples += batch.size(0)
        for output in tensors_in(call.output):
            if output.grad_fn is not None:
                output.register_hook(self._on_gradient)

    def _on_gradient(self, gradient: Tensor) -> None:
        if self._in_forward:
            self._in_forward = False
            with self._faults.guard("time a step"):
                self.timer.mark("forward")
                torch.autograd.Variable._execution_engine.queue_callback(self._after_backward)

    def _after_backward(self) -> None:
        with self._faults.guard("time a step"):
            self.timer.mark("backward")


class Updates:
    """Hears of every `optimizer.step()`, and follows one optimizer that trains the model."""

    def __init__(self, model: nn.Module, tap: Tap, faults: Faults) -> None:
        self.learning_rate: float | Tensor | None = None
        """That of the latest update, in the optimizer's first group."""
        self._model = model
        self._tap = tap
        self._faults = faults
        self._trains_model: WeakKeyDictionary[Optimizer, bool] = WeakKeyDictionary()
        self._followed: ref[Optimizer] | None = None
        self._updates_followed = 0
        self._updated_at = 0.0
        self._timed: TimedStep | None = None
        self._finished: TimedStep | None = None
        self._due_at = 0.0
        self._count = 0
        self._counted_since: float | None = None
        self._hook = register_optimizer_step_post_hook(self._after_update)

    def take_timing(self) -> dict[str, float] | None:
        """A row of the `timing` table, if a step has been timed since the last call."""
        step, self._finished = self._finished, None
        if step is None or self._counted_since is None:
            return None
        seconds = max(self._updated_at - self._counted_since, 1e-9)
        samples_per_second = step.samples * self._count / seconds
        self._count, self._counted_since = 0, self._updated_at
        return {"samples_per_second": samples_per_second, **step.timer.take()}

    def close(self) -> None:
        self._hook.remove()

    def _after_update(self, optimizer: Optimizer, args: object, kwargs: object) -> None:
        if torch.compiler.is_compiling():
            return
        with self._faults.guard("follow the optimizer"):
            if self._follows(optimizer):
                self.learning_rate = optimizer.param_groups[0].get("lr")
                self._time_steps()

    def _follows(self, optimizer: Optimizer) -> bool:
        """Of optimizers that take turns, the first is followed. A later one replaces them."""
        if optimizer not in self._trains_model:
            trained = {id(each) for group in optimizer.param_groups for each in group["params"]}
            trains_model = any(id(each) in trained for each in self._model.parameters())
            self._trains_model[optimizer] = trains_model
            if trains_model and (self._followed is None or self._updates_followed > 1):
                self._followed, self._updates_followed = ref(optimizer), 0
        is_followed = self._followed is not None and self._followed() is optimizer
        self._updates_followed += is_followed
        return is_followed

    def _time_steps(self) -> None:
        now = self._updated_at = time.monotonic()
        if self._counted_since is None:  # The first step is slow, and counts for nothing.
            self._counted_since = now
        else:
            self._count += 1
        timed, self._timed = self._timed, None
        if timed is not None and self._tap.listener is not timed:  # A probe has taken over.
            self._due_at = now
        elif timed is not None:
            timed.timer.mark("update")
            if timed.samples and not self._tap.saw_validation:
                self._finished = timed
            self._tap.close()
        elif self._tap.is_free and now >= self._due_at:
            self._due_at = now + _SECONDS_BETWEEN_TIMED_STEPS
            self._timed = TimedStep(device_of(self._model), self._faults)
            self._tap.open(self._timed)

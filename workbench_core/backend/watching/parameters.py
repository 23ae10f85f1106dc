"""Measures the weights, the gradients and the updates of a step of the user's loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from workbench_core.backend.probes.parameters import NamedParameter, ParameterProbe, parameters_of
from workbench_core.backend.watching.faults import Faults
from workbench_core.backend.watching.models import device_of, is_sharded, plain_name
from workbench_core.spec.experiment.records import Rows

_SHORTEST_GAP = 0.02
"""As a share of the steps so far. A million steps then have at most 550 probes."""
_SECONDS_PER_SECOND_OF_PROBING = 200

_Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class ParameterProbes:
    """Hears of every `optimizer.step()`, and measures the first of each optimizer once asked to."""

    def __init__(self, model: nn.Module, faults: Faults, limits_cost: bool) -> None:
        """With `limits_cost`, probes are left out until they take only 0.5% of the time."""
        self._limits_cost = limits_cost
        self._affordable_at = time.monotonic()
        self._model = model
        self._faults = faults
        self._probe: ParameterProbe | None = None
        self._latest_step = -1
        # They stay throughout, since a compiled optimizer would notice hooks that come and go.
        self._hooks = (
            register_optimizer_step_pre_hook(self._before_update),
            register_optimizer_step_post_hook(self._after_update),
        )

    def begin(self, step: int) -> None:
        """Measures the update that comes after `step`, unless another was measured just now."""
        is_due = step + 1 >= self._latest_step * (1 + _SHORTEST_GAP)
        if self._limits_cost and time.monotonic() < self._affordable_at:
            return
        if self._probe is not None or not is_due or is_sharded(self._model):
            return
        self._affordable_at = time.monotonic()
        parameters = [
            NamedParameter(plain_name(layer), plain_name(name), tensor)
            for layer, name, tensor in parameters_of({"main": self._model})
        ]
        if parameters:
            self._probe = ParameterProbe(parameters)

    def take(self, step: int) -> list[Rows]:
        """The rows of a finished probe. Each probe has a step of its own."""
        probe = self._probe
        if probe is None or not probe.has_seen_an_update or step <= self._latest_step:
            return []
        self._probe = None
        self._latest_step = step
        with self._measuring():
            return [probe.rows(step)]
        return []

    def close(self) -> None:
        self._probe = None
        for hook in self._hooks:
            hook.remove()

    @contextmanager
    def _measuring(self) -> Iterator[None]:
        start = time.monotonic()
        with self._faults.guard("measure the weights"):
            yield
        self._affordable_at += _SECONDS_PER_SECOND_OF_PROBING * (time.monotonic() - start)

    def _before_update(
        self, optimizer: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> _Arguments | None:
        if torch.compiler.is_compiling() or self._probe is None:
            return None
        probe = self._probe
        with self._measuring():
            if device_of(self._model).type == "cuda" and torch.cuda.is_current_stream_capturing():
                return None
            probe.before_update(optimizer)
            # With a closure, as Lightning passes one, the gradients are computed inside the step.
            if callable(kwargs.get("closure")):
                return args, kwargs | {
                    "closure": self._reading(kwargs["closure"], probe, optimizer)
                }
            if len(args) == 2 and callable(args[1]):  # The first is the optimizer itself.
                return (args[0], self._reading(args[1], probe, optimizer)), kwargs
            probe.read_gradients(optimizer)
        return None

    def _reading(
        self, closure: Callable[..., Any], probe: ParameterProbe, optimizer: Optimizer
    ) -> Callable[..., Any]:
        def run_and_read(*args: Any, **kwargs: Any) -> Any:
            loss = closure(*args, **kwargs)
            with self._measuring():
                probe.read_gradients(optimizer)
            return loss

        return run_and_read

    def _after_update(self, optimizer: Optimizer, args: object, kwargs: object) -> None:
        if torch.compiler.is_compiling() or self._probe is None:
            return
        with self._measuring():
            self._probe.after_update(optimizer)

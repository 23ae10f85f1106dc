"""Checks every step for NaN and infinity, and replays a bad one to name where they began."""

import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.probes.eager_pass import forked_rng, layers_of, stand_in
from workbench_core.backend.probes.generators import get_states, set_states
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.options import Options


class Anomaly(Trick[Options]):
    """torch's anomaly mode slows every step and names an operator, so only the replay uses it."""

    def code(self) -> Code:
        return {
            "helpers": "def check_finite(name, layer, inputs, output):\n"
            "    if isinstance(output, Tensor) and not output.isfinite().all():\n"
            '        raise FloatingPointError(f"The output of {name} is not finite.")',
            "gradients": "if not step_loss.isfinite():  # Take the pass again, watched.\n"
            "    for name, layer in model.named_modules():\n"
            "        layer.register_forward_hook(partial(check_finite, name))\n"
            "    with torch.autograd.detect_anomaly():\n"
            f"        ({self.loss_code('model')}).backward()",
        }

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step, self._batches, self._draws = step, batches, get_states(self.device)

    def before_update(self, phase: Phase, loss: Tally) -> None:
        # Under a scaler, overflowing gradients are routine: it skips the step.
        gradients = (
            [] if self.train_state.scaler.is_enabled() else self.train_state.gradients(phase)
        )
        largest = torch.nn.utils.get_total_norm([loss.sum.float(), *gradients], torch.inf)
        if largest.isfinite():
            self.prove(
                True, steps_checked=self.count("steps_checked", phase is self.train_state.phases[0])
            )
            return
        found = self.train_state.ranks.gather_lists(self._replay(phase)[:1])
        first = found[0] if found else "the sum over the step's samples"
        self.prove(True, steps_checked=self.count("steps_checked"), first_not_finite=first)
        raise RunFailed(
            f"At step {self._step}, the first value that is not finite is in {first}. Look there, "
            "or lower train.lr, and start a new run."
        )

    def _replay(self, phase: Phase) -> list[str]:
        """Where values are not finite, in the order they were computed."""
        found: list[str] = []

        def check(place: str, *values: Any) -> None:
            if any(isinstance(each, Tensor) and not each.isfinite().all() for each in values):
                found.append(place)

        def before(name: str, layer: nn.Module, inputs: tuple[Any, ...]) -> None:
            check(f"the input of '{name}'", *inputs)
            check(f"the weights of '{name}'", *layer.parameters())

        def after(name: str, layer: nn.Module, inputs: Any, output: Any) -> None:
            output = output[0] if isinstance(output, tuple) else output
            check(f"the output of '{name}'", output)
            if isinstance(output, Tensor) and output.grad_fn is not None:
                output.grad_fn.register_prehook(
                    lambda given: check(f"the gradient that reaches '{name}'", *given)
                )
                output.grad_fn.register_hook(
                    lambda made, _: check(f"the backward pass of '{name}'", *made)
                )

        models = {name: stand_in(model) for name, model in self.train_state.models.items()}
        with (
            forked_rng(self.device),
            ExitStack() as stack,
            warnings.catch_warnings(action="ignore"),
        ):
            set_states(self._draws, self.device)
            for name, layer in layers_of(self.train_state.models):
                stack.enter_context(layer.register_forward_pre_hook(partial(before, name)))
                stack.enter_context(layer.register_forward_hook(partial(after, name)))
            for batch in self._batches:
                check("the batch itself", batch.data["inputs"])
                with self.train_state.autocast():
                    total = phase.loss(models, batch.data).sum
                check("the loss, from finite outputs", total)
                sound = not found
                total.backward(retain_graph=True)
                if (
                    sound and found and self.train_state.ranks.count == 1
                ):  # It would leave others waiting.
                    found[0] += _operator(total)
        return found


def _operator(total: Tensor) -> str:
    try:
        with torch.autograd.detect_anomaly():
            total.backward()
    except RuntimeError as error:
        if match := re.search(r"Function '(\w+)'", str(error)):
            return f" (torch's anomaly mode blames {match[1]})"
    return ""

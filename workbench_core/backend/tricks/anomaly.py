"""Anomaly detection: finds where NaN or infinity first appears."""

import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.input_group import tensors_of
from workbench_core.backend.probes.eager_pass import leaving_no_trace, without_side_effects
from workbench_core.backend.probes.layers import layers_of
from workbench_core.backend.probes.rng_state import get_rng_states, set_rng_states
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import RunFailed
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet


def check_finite(name: str, layer: nn.Module, inputs: object, output: object) -> None:
    """A forward hook that raises an error if the layer's output has NaN or infinity."""
    if isinstance(output, Tensor) and not output.isfinite().all():
        raise FloatingPointError(f"The output of {name} is not finite.")


class Anomaly(Trick[Options]):
    """Checks each step's loss and gradients, and replays a bad step to name the layer at fault.

    torch's anomaly mode slows every step and names only an operator, so only the replay uses it.
    """

    def code(self) -> Code:
        loss = self.model_loss_code("model")
        replay = Snippet(
            "if not step_loss.isfinite():  # Repeat the pass, and check every layer.\n"
            "    for name, layer in model.named_modules():\n"
            "        layer.register_forward_hook(partial(check_finite, name))\n"
            "    with torch.autograd.detect_anomaly():\n"
            f"        ({loss.lines}).backward()",
            imports=("from functools import partial",),
            helpers=(check_finite,),
            includes=(loss,),
        )
        return {"gradients": replay}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step = step
        self._batches = batches
        self._random_states = get_rng_states(self.device)

    def before_update(self, phase: Phase, loss: Tally) -> None:
        tensors = [loss.sum.float()]
        # With a scaler, overflowing gradients are routine, and it skips those updates.
        if not self.train_state.scaler.is_enabled():
            tensors += self.train_state.gradients(phase)
        steps_checked = self.count_so_far("steps_checked")
        if nn.utils.get_total_norm(tensors, torch.inf).isfinite():
            if phase is self.train_state.phases[0]:
                steps_checked += 1
            self.prove(True, steps_checked=steps_checked)
            return
        places = self.train_state.ranks.gather_lists(self._replay(phase)[:1])
        first = places[0] if places else "the sum over the step's samples"
        self.prove(True, steps_checked=steps_checked + 1, first_not_finite=first)
        raise RunFailed(
            f"At step {self._step}, the first value that is not finite is in {first}. Look there, "
            "or lower train.lr, and start a new run."
        )

    def _replay(self, phase: Phase) -> list[str]:
        """Repeat the step, and return the places with bad values in the order they were met."""
        finder = _NonFiniteFinder()
        models = {
            name: without_side_effects(model) for name, model in self.train_state.models.items()
        }
        with (
            leaving_no_trace(self.train_state.models.values(), self.device),
            ExitStack() as hooks,
            warnings.catch_warnings(action="ignore"),
        ):
            set_rng_states(self._random_states, self.device)
            for name, layer in layers_of(self.train_state.models):
                hooks.enter_context(layer.register_forward_pre_hook(partial(finder.before, name)))
                hooks.enter_context(layer.register_forward_hook(partial(finder.after, name)))
            for batch in self._batches:
                finder.check("the batch itself", *tensors_of(batch.data["inputs"]))
                with self.train_state.autocast():
                    loss = phase.loss(models, batch.data).sum
                finder.check("the loss, from finite outputs", loss)
                forward_was_finite = not finder.places
                loss.backward(retain_graph=True)
                # A second backward pass on one rank would wait for the other ranks for ever.
                if forward_was_finite and finder.places and self.train_state.ranks.count == 1:
                    finder.places[0] += _blame_operator(loss)
        return finder.places


class _NonFiniteFinder:
    """Layer hooks that note each place where they meet NaN or infinity."""

    def __init__(self) -> None:
        self.places: list[str] = []

    def check(self, place: str, *values: object) -> None:
        if any(isinstance(value, Tensor) and not value.isfinite().all() for value in values):
            self.places.append(place)

    def before(self, name: str, layer: nn.Module, inputs: tuple[object, ...]) -> None:
        self.check(f"the input of '{name}'", *inputs)
        self.check(f"the weights of '{name}'", *layer.parameters())

    def after(self, name: str, layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, tuple):
            output = output[0]
        self.check(f"the output of '{name}'", output)
        if isinstance(output, Tensor) and output.grad_fn is not None:
            output.grad_fn.register_prehook(
                lambda incoming: self.check(f"the gradient that reaches '{name}'", *incoming)
            )
            output.grad_fn.register_hook(
                lambda outgoing, _: self.check(f"the backward pass of '{name}'", *outgoing)
            )


def _blame_operator(loss: Tensor) -> str:
    """A remark that names the operator at which torch's anomaly mode stops, if it does."""
    try:
        with torch.autograd.detect_anomaly():
            loss.backward()
    except RuntimeError as error:
        if match := re.search(r"Function '(\w+)'", str(error)):
            return f" (torch's anomaly mode blames {match[1]})"
    return ""

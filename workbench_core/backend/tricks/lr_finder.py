"""The learning-rate range test."""

import copy
import math
from contextlib import closing

import numpy as np
import torch
from pydantic import JsonValue

from workbench_core.backend.optim.code import optimizer_call
from workbench_core.backend.optim.factory import make_optimizer, parameter_groups
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tricks.base import Code, ShortCode, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.snippets import Snippet

_SMOOTHING = 0.8
"""How much of the smoothed loss each step keeps."""
_DIVERGED = 4
"""The test ends once the smoothed loss is this many times its lowest value."""


class LrFinder(Trick[trick_options.LrFinder]):
    """Trains a copy of the model at ever higher rates, and picks one well before it diverges."""

    def unsupported_reason(self) -> str | None:
        if self.options.lowest >= self.options.highest:
            key = f"{self.key}.lowest"
            raise InputError(f"{key} must be below highest. Lower it.", key)
        if self.options.use and not self.experiment.train.lr:
            raise InputError("The finder scales train.lr, which is 0. Raise it.", "train.lr")
        return None

    def warning(self) -> str | None:
        settings = self.train_state.group_settings.values()
        if not self.experiment.train.lr and any("lr" in each for each in settings):
            return "The finder's trial gives all weights one rate, since train.lr is 0. Raise it."
        return None

    def code(self) -> Code:
        found = self.options.found
        if found == "auto":
            return {"setup": self._range_test_code()}
        if not found:
            lines = "# A range test found no rate at which the loss fell."
        elif self.options.use:
            lines = (
                f"for group in optimizer.param_groups:  # A range test found {found:.3g}.\n"
                f'    group["lr"] *= {found / (self.experiment.train.lr or 1)!r}'
            )
        else:
            lines = f"# A range test found the rate {found:.3g}."
        return {"setup": Snippet(lines)}

    def short_code(self) -> ShortCode:
        if self.options.found == "auto":
            return ShortCode({}, note="Export a run, and the script has the rate that it found.")
        return ShortCode(self.code(), note="The script has the test's result, and not the test.")

    def _range_test_code(self) -> Snippet:
        options = self.options
        loss = self.model_loss_code("trial")
        optimizer = optimizer_call(
            self.experiment.train, self.train_state.models, "trial_groups", "trial"
        )
        factor = 'group["lr"] / LR' if self.experiment.train.lr else "1"
        if options.use:
            ending = 'for group in optimizer.param_groups:\n    group["lr"] *= found / LR'
        else:
            ending = "print(found)"
        return Snippet(
            "trial, trial_groups = copy.deepcopy((model, optimizer.param_groups))\n"
            f"trial_optimizer = {optimizer.lines}\n"
            f"factors = [{factor} for group in trial_optimizer.param_groups]\n"
            "curve = {}\n"
            f"for rate in np.geomspace({options.lowest}, {options.highest}, {options.steps}):\n"
            "    inputs, targets = data.batch(np.random.choice(data.train, BATCH_SIZE))\n"
            "    for group, factor in zip(trial_optimizer.param_groups, factors, strict=True):\n"
            '        group["lr"] = factor * float(rate)\n'
            "    trial_optimizer.zero_grad()\n"
            f"    loss = {loss.lines}\n"
            "    loss.backward()\n"
            "    trial_optimizer.step()\n"
            "    curve[float(rate)] = loss.nan_to_num(math.inf).item()\n"
            "found = min(curve, key=curve.get) / 10\n"
            f"{ending}",
            imports=("import copy", "import math"),
            includes=(loss, optimizer),
        )

    def start(self, total_steps: int) -> None:
        if self.options.found == "auto":
            self._found = self.train_state.ranks.broadcast(self._find_rate())
        else:
            self._found = self.options.found
        if not self._found:
            reason = "The loss fell at no rate of the trial. Widen its range, or add steps."
            self.prove(False, reason)
            return
        if self.options.use:
            for group in self.train_state.groups():
                group["lr"] *= self._found / self.experiment.train.lr
        self.prove(True, rate_found=self._found, used=self.options.use)

    def choices(self) -> dict[str, JsonValue]:
        return {"found": self._found or 0.0}

    def _find_rate(self) -> float | None:
        """A tenth of the rate at which the smoothed loss is lowest, or None if it never fell."""
        rates = np.geomspace(self.options.lowest, self.options.highest, self.options.steps).tolist()
        losses = self._smoothed_losses(rates)
        lowest = int(np.argmin(losses)) if losses else 0
        found = None
        if lowest > len(losses) // 4:  # An earlier minimum is only noise.
            found = float(f"{rates[lowest] / 10:.3g}")
        self.report(
            "The smoothed loss of a copy of the model, as the rate rises. The line marks the "
            "suggestion: a tenth of the rate at the lowest loss.",
            curve={"x": rates[: len(losses)], "y": losses, "mark": found},
            axes=["Learning rate", "Loss"],
        )
        return found

    def _smoothed_losses(self, rates: list[float]) -> list[float]:
        """Train a copy of the models for one step at each rate, until the loss diverges.

        Each rate stands for `train.lr`, so a group with a factor of its own keeps that factor.
        """
        train, state = self.experiment.train, self.train_state
        phase = state.phases[0]
        # They are copied together, so that the copied settings belong to the copied parameters.
        models, settings = copy.deepcopy((state.models, state.group_settings))
        parameters = [p for name in phase.trains for p in models[name].parameters()]
        optimizer = make_optimizer(train, models, parameter_groups(parameters, settings), {})
        factors = [group["lr"] / train.lr if train.lr else 1 for group in optimizer.param_groups]
        losses: list[float] = []
        decayed_sum = 0.0
        decayed_count = 0.0
        with (
            forked_rng(self.device),
            closing(self.train_state.sample_batches(len(rates))) as batches,
        ):
            torch.manual_seed(self.experiment.seed)
            for rate, batch in zip(rates, batches, strict=False):
                for group, factor in zip(optimizer.param_groups, factors, strict=True):
                    group["lr"] = factor * rate
                optimizer.zero_grad()
                loss = phase.loss(models, batch.data)
                mean_loss = loss.sum / (loss.weight or 1)
                mean_loss.backward()
                optimizer.step()
                decayed_sum = _SMOOTHING * decayed_sum + mean_loss.item()
                decayed_count = _SMOOTHING * decayed_count + 1
                smoothed = decayed_sum / decayed_count
                limit = _DIVERGED * abs(min(losses, default=math.inf))
                if self.train_state.ranks.broadcast(math.isnan(smoothed) or smoothed >= limit):
                    break
                losses.append(smoothed)
        return losses

"""The range test: trains a copy at ever higher rates, and suggests one from before it breaks."""

import copy
import math
from contextlib import closing
from typing import Any

import numpy as np
import torch

from workbench_core.backend.optim.factory import make_optimizer
from workbench_core.backend.probes.eager_pass import forked_rng
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import InputError
from workbench_core.spec.catalog import trick_options as declared

_SMOOTHING, _BLOWN_UP = 0.8, 4


class LrFinder(Trick[declared.LrFinder]):
    def unsupported_reason(self) -> str | None:
        if self.options.lowest >= self.options.highest:
            raise InputError(
                f"{self.key}.lowest must be below highest. Lower it.", f"{self.key}.lowest"
            )
        if self.options.use and not self.task.experiment.train.lr:
            raise InputError("The finder scales train.lr, which is 0. Raise it.", "train.lr")
        return None

    def code(self) -> Code:
        found, use = self.options.found, self.options.use
        if not found:
            return {"setup": "# A range test found no rate at which the loss fell."}
        if found != "auto":
            scale = f'group["lr"] *= {found / (self.task.experiment.train.lr or 1)!r}'
            lines = (
                f"for group in optimizer.param_groups:  # A range test found {found:.3g}.\n"
                f"    {scale}"
            )
            return {"setup": lines if use else f"# A range test found the rate {found:.3g}."}
        options = self.options
        return {
            "setup": "trial = copy.deepcopy(model)\n"
            "trial_optimizer, curve = type(optimizer)(trial.parameters()), {}\n"
            f"for rate in np.geomspace({options.lowest}, {options.highest}, {options.steps}):\n"
            "    inputs, targets = data.batch(np.random.choice(data.train, BATCH_SIZE))\n"
            '    trial_optimizer.param_groups[0]["lr"] = float(rate)\n'
            "    trial_optimizer.zero_grad()\n"
            f"    loss = {self.loss_code('trial')}\n"
            "    loss.backward()\n"
            "    trial_optimizer.step()\n"
            "    curve[float(rate)] = loss.nan_to_num(math.inf).item()\n"
            "found = min(curve, key=curve.get) / 10\n"
            + (
                'for group in optimizer.param_groups:\n    group["lr"] *= found / LR'
                if use
                else "print(found)"
            )
        }

    def start(self, total_steps: int) -> None:
        found = self.options.found
        self._found = self.train_state.ranks.broadcast(self._search()) if found == "auto" else found
        if not self._found:
            self.prove(
                False, "The loss fell at no rate of the trial. Widen its range, or add steps."
            )
            return
        if self.options.use:
            for group in self.train_state.groups():
                group["lr"] *= self._found / self.task.experiment.train.lr
        self.prove(True, rate_found=self._found, used=self.options.use)

    def choices(self) -> dict[str, Any]:
        return {"found": self._found or 0.0}

    def _search(self) -> float | None:
        """A tenth of the rate at which the smoothed loss is lowest."""
        options, train_state, phase = self.options, self.train_state, self.train_state.phases[0]
        models = copy.deepcopy(train_state.models)
        weights = [p for name in phase.trains for p in models[name].parameters()]
        optimizer = make_optimizer(self.task.experiment.train, [{"params": weights}], {})
        rates = np.geomspace(options.lowest, options.highest, options.steps).tolist()
        losses: list[float] = []
        total = weight = 0.0
        with forked_rng(self.device), closing(train_state.draw(options.steps)) as batches:
            torch.manual_seed(self.task.experiment.seed)
            for rate, batch in zip(rates, batches, strict=False):
                optimizer.param_groups[0]["lr"] = rate
                optimizer.zero_grad()
                loss = phase.loss(models, batch.data)
                (mean := loss.sum / (loss.weight or 1)).backward()
                optimizer.step()
                total, weight = _SMOOTHING * total + mean.item(), _SMOOTHING * weight + 1
                blown_up = not total / weight < _BLOWN_UP * abs(min(losses, default=math.inf))
                if train_state.ranks.broadcast(blown_up):
                    break
                losses.append(total / weight)
        lowest = int(np.argmin(losses)) if losses else 0
        found = float(f"{rates[lowest] / 10:.3g}") if lowest > len(losses) // 4 else None
        self.report(
            "The smoothed loss of a copy of the model, as the rate rises. The line marks the "
            "suggestion: a tenth of the rate at the lowest loss.",
            curve={"x": rates[: len(losses)], "y": losses, "mark": found},
            axes=["Learning rate", "Loss"],
        )
        return found

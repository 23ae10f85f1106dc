"""Moves the learning rate along a schedule, one point for each step that really happened."""

import math
from collections.abc import Sequence
from typing import Any

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tricks.base import Code, Trick, source_of
from workbench_core.spec.catalog import trick_options as declared
from workbench_core.spec.catalog.schedules import Curve, cosine_between, one_cycle

_THRESHOLD = 1e-4  # As in torch's ReduceLROnPlateau.


class Schedule(Trick[declared.Schedule]):
    def unsupported_reason(self) -> str | None:
        if self.options.kind == "plateau" and not len(self.task.dataset.val):
            return "A plateau schedule needs a validation split. Raise data.validation."
        if self.options.kind == "constant" and not Curve(self.options, 1).warmup_fraction:
            return "A constant schedule with no warm-up changes nothing. Give it a warm-up."
        return None

    def code(self) -> Code:
        options, share = self.options, Curve(self.options, 1).warmup_fraction
        kind, gamma, rest = options.kind, options.gamma, "rest" if share else "total_steps"
        peaks = 'peaks = [group["lr"] for group in optimizer.param_groups]'
        make = {
            "one_cycle": (
                "OneCycleLR(\n"
                f"    optimizer, peaks, total_steps, pct_start={share}, cycle_momentum=False\n)"
            ),
            "cosine": f"CosineAnnealingLR(optimizer, {rest})",
            "step": f"StepLR(optimizer, max(round({options.period} * {rest}), 1), {gamma})",
            "multi_step": f"MultiStepLR(optimizer, milestones, {gamma})",
            "cyclical": "CyclicLR(optimizer, troughs, peaks, rise, cycle_momentum=False)",
        }
        if kind == "one_cycle" and share * self._fewest_steps() <= 1:  # OneCycleLR fails on these.
            setup = (
                "scheduler = lr_scheduler.LambdaLR(optimizer, lambda n: one_cycle(n, "
                f"total_steps, {share}))"
            )
            return {
                "helpers": source_of(cosine_between, one_cycle),
                "setup": setup,
                "after_update": "scheduler.step()",
            }
        lines = [peaks] * (kind in ("one_cycle", "cyclical"))
        if warms := bool(share) and kind != "one_cycle":
            lines.append(f"warmup = min(round({share} * total_steps), total_steps - 1)")
            lines += ["rest = total_steps - warmup"] * (kind in make)
        if kind == "multi_step":
            lines.append(
                f"milestones = [max(round(at * {rest}), 1) for at in {list(options.milestones)}]"
            )
        if kind == "cyclical":
            lines.append(f"troughs = [{gamma} * peak for peak in peaks]")
            lines.append(f"rise = max(round({options.period} * total_steps / 2), 1)")
        rising = "lr_scheduler.LinearLR(optimizer, 1 / (warmup + 1), total_iters=warmup)"
        if kind in make:
            lines.append(f"scheduler = lr_scheduler.{make[kind]}")
        if warms and kind in make:
            lines.append(f"if warmup:\n    rising = {rising}")
            lines.append(
                "    scheduler = lr_scheduler.SequentialLR(optimizer, [rising, "
                "scheduler], [warmup])"
            )
        elif warms:
            lines.append(f"scheduler = {rising}")
        code: Code = {"after_update": "scheduler.step()"} if lines else {}
        if kind == "plateau":
            arguments = f"factor={gamma}, patience={options.patience}, eps=0"
            lines.append(f"plateau = lr_scheduler.ReduceLROnPlateau(optimizer, {arguments})")
            code["after_validation"] = 'plateau.step(scores["loss"])'
        return code | {"setup": "\n".join(lines)}

    def _fewest_steps(self) -> int:
        train, tricks = self.task.experiment.train, self.task.experiment.tricks
        ranks = getattr(tricks.get("ddp"), "ranks", 1)
        size = (
            train.batch_size
            * getattr(tricks.get("accumulation"), "steps", 1)
            * (8 if ranks == "auto" else ranks)
        )
        return (
            train.epochs * max(len(self.task.dataset.train) // size, 1)
            if train.steps == "auto"
            else train.steps
        )

    def start(self, total_steps: int) -> None:
        self._curve = Curve(self.options, total_steps)
        self._peaks = [group["lr"] for group in self.train_state.groups()]
        self._state: dict[str, Any] = {"done": None, "drops": 0, "waited": 0, "best": math.inf}

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        if self._state["done"] is None:  # A branch may switch it on part-way.
            self._state["done"] = step - 1
        self._factor = self._curve.factor(self._state["done"], self._state["drops"])
        for group, peak in zip(self.train_state.groups(), self._peaks, strict=True):
            group["lr"] = peak * self._factor
        self._scale = self.train_state.scaler.get_scale()

    def after_step(self, step: int) -> None:
        # The scaler lowers its scale exactly when it has skipped the update.
        self._state["done"] += self.train_state.scaler.get_scale() >= self._scale
        rate = max(self._peaks) * self._factor
        self.prove(
            self.effective or self._factor != 1,
            first_rate=self.evidence.get("first_rate", rate),
            highest_rate=max(self.evidence.get("highest_rate", rate), rate),
            last_rate=rate,
            steps_advanced=self._state["done"],
        )

    def after_validation(self, step: int, scores: dict[str, float]) -> None:
        state, loss = self._state, scores.get("loss", next(iter(scores.values())))
        if self.options.kind != "plateau":
            return
        state["waited"] += 1
        if loss < state["best"] * (1 - _THRESHOLD):
            state.update(best=loss, waited=0)
        elif state["waited"] > self.options.patience:
            state.update(drops=state["drops"] + 1, waited=0)

    def finish(self) -> None:
        if not self.effective:
            self.evidence["reason"] = "The run ended before the rate first changed."

    def state_dict(self) -> dict[str, Any]:
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._state |= state

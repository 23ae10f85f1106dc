"""Runs a trick, a loss or a metric from the user's own file, and checks what it changes."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.plugins import HOOKS, OwnTrickEntry
from workbench_core.spec.experiment.remedies import is_out_of_memory

_WATCHED = 100
"""Steps in which a hook is watched for its first change; after that, one step in this many."""


class Own(Trick[Options]):
    entry: OwnTrickEntry

    @cached_property
    def instance(self) -> Any:
        made = user_code.load(self.entry.file, self.entry.class_name)
        if unseen := [
            hook for hook in HOOKS if hasattr(made, hook) and hook not in self.entry.hooks
        ]:
            raise InputError(
                f"{self.entry.class_name} gets its method '{unseen[0]}' from outside "
                f"{self.entry.file}, "
                "where it would be missed. Define it in that file.",
                self.key,
            )
        try:
            return made(**self.options.to_table())
        except Exception as error:
            raise InputError(self._failure("__init__", error), self.key) from None

    def unsupported_reason(self) -> str | None:
        for hook in {"change_batch", "loss", "metric"} & {*self.entry.hooks} - {
            *self.task.own_hooks
        }:
            return (
                f"The task '{self.task.entry.name}' cannot call your '{hook}': its targets or "
                "outputs are no single tensor."
            )
        return None

    def code(self) -> Code:
        entry = self.entry
        own = f"own_{entry.name}"
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.options.to_table().items())
        made = f"{own} = load_class({str(entry.file)!r}, {entry.class_name!r})({arguments})"
        lines: dict[str, Code] = {
            "setup": {"model": f"torch.manual_seed(SEED)\n{own}.setup(model)\nmodel.to(device)"},
            "change_batch": {
                "batch": f"inputs, targets = {own}.change_batch(inputs, targets, step)"
            },
            "loss": {"loss": f"{own}.loss(logits, targets)"},
            "metric": {"metrics": f'values["{entry.name}"] = {own}.metric(logits, targets)'},
            "before_update": {"gradients": f"{own}.before_update(model, step)"},
            "after_step": {
                "after_step": f"with torch.no_grad():\n    {own}.after_step(model, step)"
            },
        }
        code: Code = {"constants": made}
        for hook in entry.hooks:
            code |= lines[hook]
        return code

    def apply(self) -> None:
        hooks, objective = self.entry.hooks, self.task.objective
        self._step, self._model = 0, next(iter(self.train_state.models.values()))
        if self.instance is not None and "loss" in hooks:
            objective.loss = partial(self._per_sample, "loss")
        if "metric" in hooks:
            if self.entry.name in ("loss", "accuracy", "lr"):
                raise InputError(
                    f"There is already a metric '{self.entry.name}'. Rename the class.", self.key
                )
            objective.metrics[self.entry.name] = partial(self._per_sample, "metric")
        self.set_up()
        self._model.to(self.device)

    def shape_model(self) -> None:
        self.set_up()

    def set_up(self) -> None:
        if "setup" in self.entry.hooks:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self.task.experiment.seed)
                self._call("setup", next(iter(self.train_state.models.values())))
            self._saw("setup", "ran")

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step = step
        for data in (batch.data for batch in batches if "change_batch" in self.entry.hooks):
            given = data["inputs"], data["targets"]
            before = self._copies("change_batch", given)
            changed = self._call("change_batch", *given, step)
            if not (
                isinstance(changed, tuple)
                and len(changed) == 2
                and all(isinstance(each, Tensor) and len(each) == len(given[0]) for each in changed)
            ):
                raise self._wrong("change_batch", "the inputs and the targets, as many as it got")
            data["inputs"], data["targets"] = changed
            self._compare("change_batch", before, changed, "changed the batch")

    def before_update(self, phase: Phase, loss: Tally) -> None:
        if "before_update" in self.entry.hooks:
            model = self.train_state.models[phase.trains[0]]
            before = self._copies("before_update", self.train_state.gradients(phase))
            self._report(self._call("before_update", model, self._step))
            self._compare(
                "before_update", before, self.train_state.gradients(phase), "changed the gradients"
            )

    def after_step(self, step: int) -> None:
        if "after_step" in self.entry.hooks:
            before = self._copies("after_step", self.train_state.parameters())
            with torch.no_grad():
                self._report(self._call("after_step", self._model, step))
            self._compare(
                "after_step", before, self.train_state.parameters(), "changed the weights"
            )

    def finish(self) -> None:
        if not self.effective:
            self.evidence["reason"] = (
                "Its methods ran, but were not seen to change or return anything."
            )

    def state_dict(self) -> dict[str, Any]:
        state = self._call("state_dict") if hasattr(self.instance, "state_dict") else {}
        if not (isinstance(state, dict) and _storable(state)):
            raise self._wrong("state_dict", "a dict of tensors, numbers, text, lists and dicts")
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if hasattr(self.instance, "load_state_dict"):
            self._call("load_state_dict", state)

    def _per_sample(self, hook: str, outputs: Tensor, targets: Tensor) -> Tensor:
        values = self._call(hook, outputs, targets)
        if not isinstance(values, Tensor) or values.shape != targets.shape[:1]:
            raise self._wrong(hook, 'one value for each sample, as reduction="none" gives')
        if hook == "loss" and outputs.requires_grad and not values.requires_grad:
            raise self._wrong(hook, "a tensor that gradients flow through")
        self._saw(hook, "used")
        return values

    def _copies(self, hook: str, tensors: Sequence[Tensor]) -> list[Tensor] | None:
        watched = hook not in self.evidence and (
            self._step <= _WATCHED or self._step % _WATCHED == 0
        )
        return [tensor.detach().clone() for tensor in tensors] if watched else None

    def _compare(
        self, hook: str, before: list[Tensor] | None, after: Sequence[Tensor], what: str
    ) -> None:
        if before is not None and (
            len(before) != len(after) or not all(map(torch.equal, before, after))
        ):
            self._saw(hook, f"{what}, first seen at step {self._step}")

    def _report(self, figures: object) -> None:
        """A hook may return a dict of its own evidence."""
        for name, value in figures.items() if isinstance(figures, dict) else ():
            value = (
                value.item() if hasattr(value, "item") and getattr(value, "ndim", 1) == 0 else value
            )
            self._saw(
                str(name), value if isinstance(value, int | float | str) else str(value)[:200]
            )

    def _saw(self, name: str, value: object) -> None:
        self.effective, self.evidence[name] = True, value

    def _call(self, hook: str, *arguments: nn.Module | Tensor | int | dict[str, Any]) -> Any:
        try:
            return getattr(self.instance, hook)(*arguments)
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise
            raise RunFailed(self._failure(hook, error), self.key) from None

    def _failure(self, hook: str, error: BaseException) -> str:
        problem = user_code.describe(error, self.entry.file)
        return (
            f"{self.entry.class_name}.{hook} in {self.entry.file} failed with {problem}. Fix "
            "the file."
        )

    def _wrong(self, hook: str, wanted: str) -> RunFailed:
        return RunFailed(
            f"{self.entry.class_name}.{hook} in {self.entry.file} must return {wanted}.", self.key
        )


def _storable(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str | int) and _storable(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_storable, value))
    return isinstance(value, Tensor | int | float | str | None)

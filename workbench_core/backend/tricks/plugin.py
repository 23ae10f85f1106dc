"""Runs a trick, a loss or a metric from a user's own file. docs/own-tricks.md is its contract."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import torch
from pydantic import JsonValue
from torch import Tensor, nn

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.input_group import InputGroup, ModelInputs, tensors_of
from workbench_core.backend.tasks.base import Phase, Tally
from workbench_core.backend.tricks.base import Code, Trick
from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.plugins import HOOKS, PluginEntry
from workbench_core.spec.experiment.remedies import is_out_of_memory

_HOOKS_ON_TENSORS = ("change_batch", "loss", "metric")
"""The hooks that only some tasks can call."""
_BUILT_IN_METRICS = ("loss", "accuracy", "lr")
_WATCH_STEPS = 100
"""A hook is watched for its first change in this many steps, and then in one step in this many."""
_LONGEST_EVIDENCE = 200
"""The characters kept of a value that a hook returns, if it is neither a number nor text."""


class Plugin(Trick[Options]):
    """Calls the methods of a user's class, and checks what they return and what they change."""

    entry: PluginEntry

    @cached_property
    def instance(self) -> Any:
        """The user's object. Making it runs the user's file."""
        entry = self.entry
        user_class = user_code.load(entry.file, entry.class_name)
        for hook in HOOKS:
            if hasattr(user_class, hook) and hook not in entry.hooks:
                raise InputError(
                    f"{entry.class_name} gets its method '{hook}' from outside {entry.file}, "
                    "where it would be missed. Define it in that file.",
                    self.key,
                )
        try:
            return user_class(**self.options.to_table())
        except Exception as error:
            raise InputError(self._describe_failure("__init__", error), self.key) from None

    @property
    def _model(self) -> nn.Module:
        """The model that `setup` and `after_step` get: the first, if the task has several."""
        return next(iter(self.train_state.models.values()))

    def shape_model(self) -> None:
        if "setup" in self.entry.hooks:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self.experiment.seed)
                self._call("setup", self._model)
            self._note_effect("setup", "ran")

    def unsupported_reason(self) -> str | None:
        for hook in _HOOKS_ON_TENSORS:
            if hook in self.entry.hooks and hook not in self.task.own_hooks:
                return (
                    f"The task '{self.task.entry.name}' cannot call your '{hook}': its targets or "
                    "outputs are no single tensor."
                )
        return None

    def code(self) -> Code:
        entry = self.entry
        plugin = f"own_{entry.name}"
        outputs = self.task.script_parts().outputs
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.options.to_table().items())
        loading = user_code.snippet(entry.file, entry.class_name)
        code: Code = {
            "constants": Snippet(f"{plugin} = {loading.lines}({arguments})", includes=(loading,))
        }
        if "setup" in entry.hooks:
            lines = f"torch.manual_seed(SEED)\n{plugin}.setup(model)\nmodel.to(device)"
            code["model"] = Snippet(lines)
        if "change_batch" in entry.hooks:
            lines = f"inputs, targets = {plugin}.change_batch(inputs, targets, step)"
            if (form := self.task.schema.input_form) and form.grouped:
                lines = (
                    f"members, targets = {plugin}.change_batch(inputs.members(), targets, step)\n"
                    "inputs = InputGroup(members, len(targets))"
                )
            code["batch"] = Snippet(lines, draws_random_numbers=True)
        if "loss" in entry.hooks:
            code["loss"] = Snippet(f"{plugin}.loss({outputs}, targets)")
        if "metric" in entry.hooks:
            lines = f'values["{entry.name}"] = {plugin}.metric({outputs}, targets)'
            code["metrics"] = Snippet(lines)
        if "before_update" in entry.hooks:
            code["gradients"] = Snippet(f"{plugin}.before_update(model, step)")
        if "after_step" in entry.hooks:
            lines = f"with torch.no_grad():\n    {plugin}.after_step(model, step)"
            code["after_step"] = Snippet(lines)
        return code

    def apply(self) -> None:
        _ = self.instance  # A faulty class is refused now, and not in the middle of a step.
        self._step = 0
        objective = self.task.objective
        if "loss" in self.entry.hooks:
            objective.loss = partial(self._call_per_sample, "loss")
        if "metric" in self.entry.hooks:
            name = self.entry.name
            if name in _BUILT_IN_METRICS:
                raise InputError(f"There is already a metric '{name}'. Rename the class.", self.key)
            objective.metrics[name] = partial(self._call_per_sample, "metric")
        self.shape_model()
        self._model.to(self.device)  # `setup` may have added layers.

    def before_step(self, step: int, batches: Sequence[MicroBatch]) -> None:
        self._step = step
        if "change_batch" not in self.entry.hooks:
            return
        for batch in batches:
            inputs, targets = batch.data["inputs"], batch.data["targets"]
            before = self._copy_if_watched("change_batch", (*tensors_of(inputs), targets))
            given = inputs.members() if isinstance(inputs, InputGroup) else inputs
            changed = _as_batch(self._call("change_batch", given, targets, step), inputs)
            if changed is None:
                wanted = "the inputs and the targets, as many as it got"
                raise self._wrong_result("change_batch", wanted)
            inputs, targets = changed
            batch.data.update(inputs=inputs, targets=targets)
            self._note_change("change_batch", before, (*tensors_of(inputs), targets), "the batch")

    def before_update(self, phase: Phase, loss: Tally) -> None:
        if "before_update" not in self.entry.hooks:
            return
        model = self.train_state.models[phase.trains[0]]
        before = self._copy_if_watched("before_update", self.train_state.gradients(phase))
        self._note_returned(self._call("before_update", model, self._step))
        after = self.train_state.gradients(phase)
        self._note_change("before_update", before, after, "the gradients")

    def after_step(self, step: int) -> None:
        if "after_step" not in self.entry.hooks:
            return
        before = self._copy_if_watched("after_step", self.train_state.parameters())
        with torch.no_grad():
            self._note_returned(self._call("after_step", self._model, step))
        self._note_change("after_step", before, self.train_state.parameters(), "the weights")

    def finish(self) -> None:
        if not self.effective:
            reason = "Its methods ran, but were not seen to change or return anything."
            self.evidence["reason"] = reason

    def state_dict(self) -> dict[str, Any]:
        if not hasattr(self.instance, "state_dict"):
            return {}
        state = self._call("state_dict")
        if not isinstance(state, dict) or not _is_storable(state):
            wanted = "a dict of tensors, numbers, text, lists and dicts"
            raise self._wrong_result("state_dict", wanted)
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if hasattr(self.instance, "load_state_dict"):
            self._call("load_state_dict", state)

    # Calling the user's code.

    def _call(self, hook: str, *arguments: object) -> object:
        instance = self.instance  # A file that is refused is no failure of this hook.
        try:
            return getattr(instance, hook)(*arguments)
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise  # The engine offers remedies for that.
            raise RunFailed(self._describe_failure(hook, error), self.key) from None

    def _call_per_sample(self, hook: str, outputs: Tensor, targets: Tensor) -> Tensor:
        values = self._call(hook, outputs, targets)
        if not isinstance(values, Tensor) or values.shape != targets.shape[:1]:
            raise self._wrong_result(hook, 'one value for each sample, as reduction="none" gives')
        if hook == "loss" and outputs.requires_grad and not values.requires_grad:
            raise self._wrong_result(hook, "a tensor that gradients flow through")
        self._note_effect(hook, "used")
        return values

    def _describe_failure(self, hook: str, error: BaseException) -> str:
        problem = user_code.describe(error, self.entry.file)
        return f"{self._describe_method(hook)} failed with {problem}. Fix the file."

    def _wrong_result(self, hook: str, wanted: str) -> RunFailed:
        return RunFailed(f"{self._describe_method(hook)} must return {wanted}.", self.key)

    def _describe_method(self, hook: str) -> str:
        return f"{self.entry.class_name}.{hook} in {self.entry.file}"

    # Gathering evidence.

    def _copy_if_watched(self, hook: str, tensors: Sequence[Tensor]) -> list[Tensor] | None:
        """Copies to compare with after the hook, until it has been seen to change something."""
        is_due = self._step <= _WATCH_STEPS or self._step % _WATCH_STEPS == 0
        if hook in self.evidence or not is_due:
            return None
        return [tensor.detach().clone() for tensor in tensors]

    def _note_change(
        self, hook: str, before: list[Tensor] | None, after: Sequence[Tensor], what: str
    ) -> None:
        if before is None:
            return
        if len(before) != len(after) or not all(map(torch.equal, before, after)):
            self._note_effect(hook, f"changed {what}, first seen at step {self._step}")

    def _note_returned(self, result: object) -> None:
        """Keep a dict that a hook returned as evidence."""
        if not isinstance(result, dict):
            return
        for name, value in result.items():
            if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
                value = value.item()
            if not isinstance(value, int | float | str):
                value = str(value)[:_LONGEST_EVIDENCE]
            self._note_effect(str(name), value)

    def _note_effect(self, name: str, value: JsonValue) -> None:
        self.effective = True
        self.evidence[name] = value


def _as_batch(value: object, given: ModelInputs) -> tuple[ModelInputs, Tensor] | None:
    """What `change_batch` returned, or None unless its inputs are of the kind that it was given."""
    if not isinstance(value, tuple) or len(value) != 2:
        return None
    inputs, targets = value
    if not isinstance(targets, Tensor) or len(targets) != len(given):
        return None
    if isinstance(given, Tensor):
        return (
            (inputs, targets) if isinstance(inputs, Tensor) and len(inputs) == len(given) else None
        )
    if not isinstance(inputs, dict | tuple | list):
        return None
    group = InputGroup(inputs, len(given))
    is_alike = group.names == given.names and len(group.tensors) == len(given.tensors)
    if not is_alike or not all(isinstance(tensor, Tensor) for tensor in group.tensors):
        return None
    return group, targets


def _is_storable(value: object) -> bool:
    """Whether a checkpoint can hold it."""
    if isinstance(value, dict):
        return all(isinstance(key, str | int) and _is_storable(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(_is_storable(item) for item in value)
    return isinstance(value, Tensor | int | float | str | None)

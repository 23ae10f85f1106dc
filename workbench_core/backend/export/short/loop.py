"""Writes the short script's `main`, with each trick's lines in their places, and its arguments."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from torch import nn

from workbench_core.backend.export.names import names_read_in, renamed
from workbench_core.backend.export.rendering import render
from workbench_core.backend.export.short.data_code import DataCode
from workbench_core.backend.export.trick_lines import TrickLines
from workbench_core.backend.optim.code import optimizer_call
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.batch_plan import BatchPlan
from workbench_core.spec.experiment.experiment import Experiment

_SPELLINGS = {
    "SEED": "args.seed",
    "LR": "args.lr",
    "BATCH_SIZE": "args.batch_size",
    "step_loss": "loss",
}
"""What the short script calls the variables that tricks know from the exact one."""


@dataclass(frozen=True, kw_only=True)
class ShortLoop:
    """Everything that decides how the short script trains."""

    experiment: Experiment
    task: ScriptParts
    tricks: TrickLines
    objects: list[str]
    """The tricks' variables that have a `state_dict()` to save."""
    values: list[str]
    """The tricks' variables that are saved as they are."""
    data: DataCode
    data_path: Snippet
    """The expression for the default of `--data`."""
    models: dict[str, str]
    """The expression that builds each of the task's models."""
    modules: Mapping[str, nn.Module]
    """The models themselves."""
    head: str
    batch_plan: BatchPlan
    training_samples: int
    validates: bool
    device: str | None
    """The default of `--device`. None stands for the best device that the script finds."""

    @property
    def distributed(self) -> bool:
        return self.tricks.has("replicate")

    @property
    def names_train_set(self) -> bool:
        """Whether anything besides the loader needs the training split, as `train_set`."""
        return self.distributed or self.tricks.has("train_set")

    @property
    def validation_header(self) -> str:
        """The `if` above the validation. It is empty if every epoch is validated."""
        train = self.experiment.train
        if train.validate_every == 1:
            return ""
        is_last = "epoch + 1 == args.epochs" if train.steps == "auto" else "step == args.steps"
        if train.validate_every == 0:
            return f"if {is_last}:"
        return f"if (epoch + 1) % {train.validate_every} == 0 or {is_last}:"

    def leaves_a_single(self, batch_size: int) -> bool:
        """Whether an epoch's last batch of that size has one sample, and BatchNorm forbids that."""
        count = math.ceil(self.training_samples / self.batch_plan.ranks)
        return self.batch_plan.no_singles and count > 1 and count % batch_size == 1

    def notes(self) -> list[str]:
        notes = []
        if self.distributed:
            notes.append(
                f"Start it with torchrun --nproc-per-node {self.batch_plan.ranks}. The ranks take "
                "GPUs if there is one for each."
            )
        if self.leaves_a_single(self.batch_plan.batch_size):
            notes.append("Each epoch drops its last sample, as BatchNorm cannot train on one.")
        if not self.validates:
            notes.append("There is no validation split, so it prints the last training loss.")
        return notes

    def code(self) -> Snippet:
        """Defines `main(args)`, reads the arguments and calls it."""
        used = names_read_in(self._render(used=set()).lines)
        code = self._render(used)
        return replace(code, lines=renamed(code.lines, _SPELLINGS))

    def _render(self, used: set[str]) -> Snippet:
        """The variables that only some tricks need are set if they are among the `used` names."""
        plan = self.batch_plan
        return render(
            "short/taking_turns" if self.task.turns else "short/one_optimizer",
            script=self,
            train=self.experiment.train,
            task=self.task,
            tricks=self.tricks,
            used=used,
            records_losses=False,
            counts_steps="step" in used or self.experiment.train.steps != "auto",
            runs_user_code=bool(self.experiment.python_files()),
            keeps_modes=self.tricks.set("modes") or bool(self.experiment.plugins),
            loader=self._loader,
            skips_single=self.leaves_a_single(plan.batch_size),
            net="net" if self.distributed or self.tricks.has("wrap") else "model",
            optimizer_for=self._optimizer,
            loss_of=self._loss,
        )

    def _loader(self, split: str) -> Snippet:
        """The call that makes a split's DataLoader."""
        data, plan = self.data, self.batch_plan
        origin = "args.data" if data.opening is None else "source"
        arguments = [f"load_data({origin}, {split!r})", "args.batch_size"]
        if split == "train":
            if plan.micro_batches > 1:
                arguments[1] += f" * {plan.micro_batches}"
            if self.names_train_set:
                arguments[0] = "train_set"
            arguments.append("sampler=sampler" if self.distributed else "shuffle=True")
            if self.leaves_a_single(plan.batch_size * plan.micro_batches):
                arguments.append("drop_last=True")
        collate = data.collates.get(split, Snippet(""))
        if collate.lines:
            arguments.append(f"collate_fn={collate.lines}")
        if data.workers is not None:
            arguments.append("num_workers=args.workers")
        return Snippet(f"DataLoader({', '.join(arguments)})", includes=(collate,))

    def _optimizer(self, parameters: str, model: str = "model") -> Snippet:
        train, extra = self.experiment.train, self.tricks.all_at("optimizer")
        return optimizer_call(train, self.modules, parameters, model, extra, short=True)

    def _loss(self, outputs: str) -> Snippet:
        """The mean loss of a batch, given the expression for the model's outputs."""
        if self.tricks.has("loss"):  # It has one value for each sample.
            own = self.tricks.last_at("loss")
            return Snippet(f"{own.lines}.mean()", includes=(own,))
        parts = replace(self.task, outputs=outputs)
        return self.tricks.training_loss(parts, summed=False)

"""Writes a script's training loop, with each trick's lines in their places."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from torch import nn

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.grouping import grouped_code, scoring_order_code
from workbench_core.backend.data.order import epoch_order, in_batches
from workbench_core.backend.export.names import renamed
from workbench_core.backend.export.rendering import name_of, render
from workbench_core.backend.export.trick_lines import TrickLines
from workbench_core.backend.optim.code import optimizer_call
from workbench_core.backend.tasks.script_parts import ScriptParts
from workbench_core.spec.catalog.places import Place
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.batch_plan import BatchPlan
from workbench_core.spec.experiment.experiment import Experiment

_PLACES_WHEN_TAKING_TURNS: set[Place] = {
    "helpers",
    "start",
    "data",
    "train_set",
    "epoch",
    "model",
    "optimizer",
    "seeds",
    "samples",
    "layout",
    "zero_grad",
    "autocast",
}
_USUAL_ORDER = Snippet("epoch_order(data.train, SEED, epoch)", helpers=(epoch_order,))


def reason_to_leave_out(
    code: Mapping[Place, Snippet], task: ScriptParts, scores: Container[str]
) -> str | None:
    """Why a loop whose validation has those `scores` cannot take a trick, if it cannot."""
    if task.turns and not _PLACES_WHEN_TAKING_TURNS.issuperset(code):
        return "Its lines are for one model and one optimizer."
    for name in TrickLines([code]).scores_read():
        if name not in scores:
            return f"The script's validation does not compute {name}."
    return None


@dataclass(frozen=True, kw_only=True)
class TrainingLoop:
    """Everything that decides how a script trains."""

    experiment: Experiment
    dataset: SplitDataset
    task: ScriptParts
    models: Mapping[str, nn.Module]
    tricks: TrickLines
    batch_plan: BatchPlan
    gpus: list[int]
    """The GPU of each rank, if there are several ranks on GPUs."""
    chooses_device: bool
    """Whether the script takes the best device of the machine that it runs on."""
    head: str
    """What picks the prediction from the model's outputs: `[0]`, or nothing if it has only one."""
    resizes_validation: bool
    """Whether the script has a class `ValidationData`, for images of another size."""
    has_validation_split: bool

    @property
    def distributed(self) -> bool:
        return self.tricks.has("replicate")

    def code(self) -> Snippet:
        """Defines `validate()` and `main()`, and calls `main()`."""
        train = self.experiment.train
        whole_batch = self._batch("samples")
        order = self.tricks.last_at("order") if self.tricks.has("order") else _USUAL_ORDER
        return render(
            "taking_turns" if self.task.turns else "one_optimizer",
            train=train,
            task=self.task,
            tricks=self.tricks,
            # The process.
            chooses_device=self.chooses_device,
            on_gpu=train.device.startswith("cuda") and not self.chooses_device,
            distributed=self.distributed,
            ranks=self.batch_plan.ranks,
            gpus=self.gpus,
            runs_user_code=bool(self.experiment.python_files()),
            # The batches.
            batch_plan=self._batch_plan(),
            epoch_order=name_of(epoch_order),
            in_batches=name_of(in_batches),
            order=grouped_code(self.dataset, order),
            scoring_order=scoring_order_code(self.dataset),
            first_order=Snippet(renamed(order.lines, {"epoch": "0"}), includes=(order,)),
            val_data="val_data" if self.resizes_validation else "data",
            whole_batch=whole_batch,
            micro_batch=self._batch("part"),
            in_parts=self._in_parts,
            # The step.
            wrapped=self.distributed or self.tricks.has("wrap"),
            optimizer_for=self._optimizer,
            records_losses=True,
            several_outputs=bool(self.head),
            first_output=self.head,
            loss=self._loss(),
            weight=self._weight(whole_batch),
            divisor=self._divisor(),
            validates=self.has_validation_split and not self.task.turns,
        )

    @property
    def _in_parts(self) -> bool:
        """Whether a step is split over micro-batches or over ranks."""
        return self.distributed or self.tricks.has("micro_batches")

    @property
    def _sums_loss(self) -> bool:
        """Whether the loss is summed and then divided by `weight`, in place of a plain mean."""
        return self._in_parts or self.tricks.has("weight")

    def _batch(self, samples: str) -> str:
        if self.tricks.has("samples"):  # Samples that a trick chooses are not augmented.
            return f"data.batch({samples})"
        if self.tricks.has("augmentation_round"):
            return f"data.batch({samples}, {self.tricks.last_at('augmentation_round').lines})"
        return f"data.batch({samples}, epoch)"

    def _batch_plan(self) -> Snippet:
        arguments = ["BATCH_SIZE"]
        constants = {}
        if self.tricks.has("micro_batches"):
            arguments.append("MICRO_BATCHES")
            constants["MICRO_BATCHES"] = self.batch_plan.micro_batches
        if self.distributed:
            arguments.append("ranks=world_size")
        arguments.append(f"no_singles={self.batch_plan.no_singles}")
        call = f"{BatchPlan.__name__}({', '.join(arguments)})"
        return Snippet(call, helpers=(BatchPlan,), constants=constants)

    def _optimizer(self, parameters: str, model: str = "model") -> Snippet:
        extra = self.tricks.all_at("optimizer")
        return optimizer_call(self.experiment.train, self.models, parameters, model, extra)

    def _loss(self) -> Snippet:
        if self.tricks.has("loss"):  # It has one value for each sample.
            own = self.tricks.last_at("loss")
            reduction = "sum" if self._sums_loss else "mean"
            return Snippet(f"{own.lines}.{reduction}()", includes=(own,))
        return self.tricks.training_loss(self.task, self._sums_loss)

    def _weight(self, whole_batch: str) -> str:
        if self.tricks.has("loss"):
            return "len(samples)"
        return self.task.weight.format(batch=whole_batch)

    def _divisor(self) -> str:
        if self.distributed:
            return " / (weight / world_size)  # DDP takes the ranks' mean."
        return " / weight" if self._sums_loss else ""

"""The options of an experiment's top level and of its `[train]` table."""

from pathlib import Path
from typing import Any, Self

from workbench_core.errors import InputError
from workbench_core.spec.catalog.optimizers import (
    DEFAULT_MOMENTUM,
    DEFAULT_OPTIMIZER,
    OPTIMIZERS,
    USUAL_RATE,
    OptimizerArguments,
    OptimizerEntry,
    describe_default_decay,
    describe_momentum,
)
from workbench_core.spec.catalog.options import Auto, Options, as_table, option
from workbench_core.spec.catalog.tasks import DEFAULT_TASK, TASKS
from workbench_core.spec.experiment.imported_optimizers import (
    OPTIONS_KEY,
    class_reference,
    constructor_arguments,
    optimizer_entry,
)
from workbench_core.spec.experiment.own_code.references import absolute_reference

FORMAT = 1


class Header(Options):
    """The keys at the top of an experiment file, above its first table."""

    format: int = option(FORMAT, "Version of the file format.", low=1, high=FORMAT, editor="none")
    name: str = option(
        "Untitled", "Appears in the list of runs, and names the run file.", branch=True
    )
    seed: int = option(
        0,
        "Decides the initial weights, the sample order and every other random draw.",
        low=0,
        high=2**31 - 1,
    )
    task: str = option(
        DEFAULT_TASK,
        "The kind of problem. Changing it also selects that task's default model.",
        names=TASKS.names,
    )
    plugins: tuple[str, ...] | str = option(
        (), "Python files with your own tricks, losses and metrics.", editor="none"
    )


class TrainOptions(Options):
    """The `[train]` table: how long to train, with which optimizer, and on which device."""

    epochs: int = option(5, "Passes over the training data.", low=1, high=1_000_000, branch=True)
    steps: int | Auto = option(
        "auto",
        "The run's length in optimizer steps. 'auto' trains for the number of epochs instead.",
        low=1,
        high=10**9,
        advanced=True,
        branch=True,
    )
    batch_size: int = option(
        128,
        "Samples in one forward pass. With accumulation or DDP, a step has several such batches.",
        low=1,
        high=1_000_000,
        branch=True,
    )
    optimizer: str = option(
        DEFAULT_OPTIMIZER,
        f"The rule that updates the weights: {', '.join(OPTIMIZERS.names())}, timm:NAME, or "
        "your own as file.py:Class.",
        editor="optimizer",
        branch=True,
    )
    optimizer_options: dict[str, Any] = option(
        {},
        "The optimizer's own options, such as { nesterov = true }.",
        editor="none",
        branch=True,
    )
    lr: float = option(
        USUAL_RATE,
        "The size of each update. With a schedule, this is the highest rate. If it is left out or "
        "'auto', the optimizer's usual rate is filled in.",
        label="Learning rate",
        low=0,
        high=1e30,
        branch=True,
    )
    momentum: float = option(
        DEFAULT_MOMENTUM,
        describe_momentum(),
        low=0,
        high=0.9999,
        advanced=True,
        branch=True,
    )
    weight_decay: float | Auto = option(
        "auto",
        f"How strongly each step pulls the weights towards 0. {describe_default_decay()}",
        low=0,
        high=1000,
        advanced=True,
        branch=True,
    )
    device: str = option(
        "auto",
        "Where to train: 'cpu', 'mps', 'cuda', 'cuda:N' as nvidia-smi numbers the GPUs, or part "
        "of a GPU's name such as 'A100'. 'auto' takes the first GPU, or else the CPU.",
        editor="device",
    )
    threads: int | Auto = option(
        "auto",
        "How many CPU threads to use. This slightly changes rounding, so a run records it.",
        low=1,
        high=1024,
        advanced=True,
    )
    score_test: bool = option(
        False,
        "Score the source's test split once, at the end. Leave this off while tuning.",
        label="Score the test split",
        advanced=True,
        branch=True,
    )
    validate_every: int = option(
        1,
        "Epochs between two validations. The last step is always validated, and with 0 only that.",
        label="Validate every (epochs)",
        low=0,
        high=1_000_000,
        advanced=True,
        branch=True,
    )
    curve_points: int = option(
        0,
        "Also score the validation split after the first step and at this many later points, with "
        "the training time so far. No trick sees these scores, and the result stays the same.",
        label="Extra validations",
        low=0,
        high=1000,
        advanced=True,
    )
    checkpoint_seconds: float | Auto = option(
        "auto",
        "Seconds between checkpoints. 'auto' is 5, or longer where writing them would take "
        "over 2% of the time.",
        label="Checkpoint every (s)",
        low=0,
        high=10**6,
        advanced=True,
        branch=True,
    )
    keep_checkpoints: int = option(
        3,
        "How many of the newest checkpoints are kept.",
        low=1,
        high=1000,
        advanced=True,
        branch=True,
    )

    @classmethod
    def parse(cls, table: Any, where: str) -> Self:
        """Fills in the optimizer's rate, and keeps only those of its options that were changed."""
        given = dict(as_table(table, where))
        rate = given.get("lr")
        if rate == "auto":
            del given["lr"]
        train = super().parse(given, where)
        entry = train.optimizer_entry
        settled: dict[str, object] = {}
        if rate == "auto":
            settled["lr"] = entry.rate
        elif rate is None:
            settled["lr"] = entry.rate_if_unset or entry.rate
        if entry.is_imported:
            settled["optimizer_options"] = constructor_arguments(train.optimizer_options)
        else:
            options = train.own_options
            settled["optimizer_options"] = options.model_dump(exclude_defaults=True)
            if train.momentum == 0 and entry.needs_momentum(options):
                raise InputError(
                    f"With these options, {entry.title} needs a momentum. Raise train.momentum.",
                    "train.momentum",
                )
        return train.model_copy(update=settled)

    def anchored(self, folder: Path | None) -> Self:
        """A copy in which the path of the user's own optimizer is absolute."""
        if class_reference(self.optimizer) is None:
            return self
        optimizer = absolute_reference(self.optimizer, folder, "train.optimizer")
        return self.model_copy(update={"optimizer": optimizer})

    def validates_after(self, epochs: int) -> bool:
        """Whether a run that goes on is validated once it has done that many epochs."""
        return self.validate_every > 0 and epochs % self.validate_every == 0

    @property
    def optimizer_entry(self) -> OptimizerEntry:
        return optimizer_entry(self.optimizer)

    @property
    def own_options(self) -> Options:
        """The options of an optimizer from the catalog, with every default filled in."""
        return self.optimizer_entry.options.parse(self.optimizer_options, OPTIONS_KEY)

    @property
    def decay(self) -> float:
        """`weight_decay`, with "auto" replaced by the optimizer's default."""
        if self.weight_decay == "auto":
            return self.optimizer_entry.weight_decay
        return self.weight_decay

    def optimizer_arguments(self) -> OptimizerArguments:
        """The keyword arguments of the constructor of an optimizer from the catalog."""
        own = self.optimizer_entry.arguments(self.momentum, self.own_options)
        return {"lr": self.lr, **own, "weight_decay": self.decay}

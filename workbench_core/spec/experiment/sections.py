"""The options of an experiment's top level and of its `[train]` table."""

from workbench_core.spec.catalog.optimizers import (
    DEFAULT_OPTIMIZER,
    OPTIMIZERS,
    OptimizerArguments,
    OptimizerEntry,
    describe_default_decay,
    describe_momentum,
)
from workbench_core.spec.catalog.options import Auto, Options, option
from workbench_core.spec.catalog.tasks import TASKS

FORMAT = 1


class Header(Options):
    format: int = option(FORMAT, "Version of the file format.", low=1, high=FORMAT, editor="none")
    name: str = option("Untitled", "Shown in the run list; names the run file.", branch=True)
    seed: int = option(
        0, "Decides initial weights, sample order and every random draw.", low=0, high=2**31 - 1
    )
    task: str = option(
        "classification",
        "The kind of problem. Changing it brings that task's own model.",
        names=TASKS.names,
    )
    plugins: tuple[str, ...] | str = option(
        (), "Python files with your own tricks, losses and metrics.", editor="none"
    )


class TrainOptions(Options):
    epochs: int = option(5, "Passes over the training data.", low=1, high=1_000_000, branch=True)
    steps: int | Auto = option(
        "auto",
        "The run's length in optimizer steps, in place of epochs.",
        low=1,
        high=10**9,
        advanced=True,
        branch=True,
    )
    batch_size: int = option(
        128, "Samples per micro-batch, on each rank.", low=1, high=1_000_000, branch=True
    )
    optimizer: str = option(
        DEFAULT_OPTIMIZER, "The rule that updates the weights.", names=OPTIMIZERS.names
    )
    lr: float = option(
        0.001,
        "The learning rate; with a schedule, its peak.",
        label="Learning rate",
        low=0,
        high=1e30,
        branch=True,
    )
    momentum: float = option(
        0.9,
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
        "'cpu', 'mps', 'cuda', 'cuda:N' in PCI order as nvidia-smi counts, part of a GPU's name "
        "such as 'A100', or 'auto' for the first GPU.",
        editor="device",
    )
    threads: int | Auto = option(
        "auto",
        "CPU threads. The count changes the last bits of a result, so a run records it.",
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
        3, "How many of the newest checkpoints stay.", low=1, high=1000, advanced=True, branch=True
    )

    @property
    def optimizer_entry(self) -> OptimizerEntry:
        return OPTIMIZERS.get(self.optimizer, "train.optimizer")

    @property
    def decay(self) -> float:
        """`weight_decay`, with "auto" replaced by the optimizer's default."""
        if self.weight_decay == "auto":
            return self.optimizer_entry.weight_decay
        return self.weight_decay

    def optimizer_arguments(self) -> OptimizerArguments:
        """The keyword arguments of the optimizer's constructor."""
        own = self.optimizer_entry.arguments(self.momentum)
        return {"lr": self.lr, **own, "weight_decay": self.decay}

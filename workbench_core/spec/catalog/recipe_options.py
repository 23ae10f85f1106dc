"""The options of the tricks that change what training aims at, or which weights it ends with."""

from workbench_core.spec.catalog.options import Auto, Options, option


class FocalLoss(Options):
    """How strongly easy samples are discounted."""

    gamma: float = option(
        2.0,
        "The loss of a class with probability p is multiplied by (1 - p) to this power. 0 is the "
        "plain loss.",
        low=0,
        high=10,
    )


class Distillation(Options):
    """Which run teaches, and how much it counts."""

    teacher: str = option(
        "",
        "The .h5 file of an earlier run of the same task, which knows all of this data's classes.",
        editor="run",
    )
    temperature: float = option(
        4.0,
        "Both models' logits are divided by this. A higher one shows more of what the teacher "
        "thinks of the unlikely classes.",
        low=0.1,
        high=100,
    )
    weight: float = option(
        0.5, "The teacher's share of the loss. The labels have the rest.", low=0, high=1
    )


class Sam(Options):
    """How far the weights are moved uphill before the gradient is taken again."""

    rho: float | Auto = option(
        "auto",
        "The length of the step uphill. 'auto' is 0.05, or 0.5 for the adaptive form.",
        label="Radius (rho)",
        low=0,
        high=100,
    )
    adaptive: bool = option(False, "Move each weight in proportion to its own size, as ASAM does.")


class Swa(Options):
    """When averaging begins, and how BatchNorm's statistics are measured for the average."""

    start: float = option(
        0.75,
        "The share of the run's steps that pass first. The weights after each later step count "
        "equally.",
        label="Start after (share)",
        low=0,
        high=0.99,
    )
    norm_batches: int = option(
        100,
        "The most training batches over which BatchNorm's statistics are measured for the "
        "average, before each validation and checkpoint.",
        label="BatchNorm batches",
        low=1,
        high=10**6,
        advanced=True,
    )

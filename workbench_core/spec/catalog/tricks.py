"""The training tricks. They are applied in the order listed here."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from workbench_core.locations import resource
from workbench_core.spec.catalog import trick_options
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry
from workbench_core.spec.catalog.trick_traits import LayerMark, Trait

Group = Literal["Your own", "Speed", "Memory", "Optimisation", "Debugging", "Reproducibility"]
GROUPS: tuple[Group, ...] = get_args(Group)


@dataclass(frozen=True)
class Card:
    """What a user should know before switching a trick on."""

    does: str
    helps: str = ""
    hurts: str = ""
    trap: str = ""


@dataclass(frozen=True, kw_only=True)
class TrickEntry(Entry):
    """A trick as the catalog knows it: everything that can be said without importing torch."""

    group: Group
    branch: bool = True
    """Whether it may be switched or changed part-way through a run."""
    needs: tuple[Capability, ...] = ()
    """What the task must provide. On any other task, the run goes on without the trick."""
    traits: tuple[Trait, ...] = ()
    """What shared code needs to know about it. `trick_queries` looks these up."""
    conflicts: tuple[tuple[str, str], ...] = ()
    """The tricks that cannot be on together with this one, each with the reason."""
    tuning_order: int = 0
    """Its place among the tricks that the tuner tries for speed. 0 means that it is not tried."""
    memory_remedy: str = ""
    """The words that offer it to a run that is out of memory. Empty if it is no remedy."""
    mark: LayerMark | None = None
    """How the model editor marks the layers that it applies to."""
    preview: str | None = None
    """The import string of a function that turns its options into a curve for the form to draw."""

    @property
    def key(self) -> str:
        """Its dotted key in an experiment."""
        return f"tricks.{self.name}"

    @property
    def watches(self) -> bool:
        return Trait.ONLY_OBSERVES in self.traits

    @cached_property
    def card(self) -> Card:
        return Card(**tomllib.loads(resource("cards", f"{self.name}.toml").read_text("utf-8")))


def conflicts_of(name: str, tricks: Registry[TrickEntry]) -> dict[str, str]:
    """The tricks that `name` cannot be on beside, whichever of the two declared it."""
    theirs = {e.name: why for e in tricks for other, why in e.conflicts if other == name}
    return theirs | dict(tricks.get(name).conflicts)


def _trick(
    name: str, title: str, group: Group, options: type[Options] = Options, **more: Any
) -> TrickEntry:
    """`tricks/label_smoothing.py` holds `LabelSmoothing`."""
    home = f"workbench_core.backend.tricks.{name}:{name.title().replace('_', '')}"
    return TrickEntry(name, title, home, options, group=group, **more)


_BY_TIMING = "cuDNN's benchmark picks kernels by timing them, so two runs may pick differently."
_NO_VALIDATION = "validation only gets worse while one batch is learned, which would end the test."
_PREVIEW = "workbench_core.spec.catalog.schedules:preview"

TRICKS = Registry(
    "trick",
    # The process.
    _trick("seeds", "Separate seeds", "Reproducibility", trick_options.Seeds, branch=False),
    _trick(
        "deterministic",
        "Deterministic algorithms",
        "Reproducibility",
        trick_options.Deterministic,
        conflicts=(("cudnn_benchmark", _BY_TIMING),),
    ),
    _trick("tf32", "TF32", "Speed", tuning_order=5),
    _trick("cudnn_benchmark", "cuDNN benchmark", "Speed", tuning_order=6),
    # The plain model.
    _trick(
        "init",
        "Initialisation",
        "Optimisation",
        trick_options.Init,
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    _trick("inplace", "In-place activations", "Speed"),
    _trick(
        "channels_last", "Channels last", "Speed", traits=(Trait.CHANNELS_LAST,), tuning_order=1
    ),
    _trick(
        "freeze",
        "Freeze layers",
        "Memory",
        trick_options.Freeze,
        mark=LayerMark("layers", "Freeze", "frozen", needs_weights=True),
    ),
    _trick(
        "ddp",
        "Distributed (DDP)",
        "Speed",
        trick_options.Ddp,
        branch=False,
        traits=(Trait.STARTS_RANKS,),
    ),
    # What the step calls in its place.
    _trick(
        "amp",
        "Mixed precision (AMP)",
        "Speed",
        trick_options.Amp,
        traits=(Trait.LOWERS_PRECISION,),
        tuning_order=4,
        memory_remedy="Use mixed precision",
    ),
    _trick(
        "checkpointing",
        "Activation checkpointing",
        "Memory",
        trick_options.Checkpointing,
        memory_remedy="Checkpoint activations",
        mark=LayerMark("blocks", "Checkpoint", "ckpt"),
    ),
    _trick(
        "compile",
        "Compile",
        "Speed",
        trick_options.Compile,
        needs=("compilable_model",),
        traits=(Trait.SLOW_TO_START, Trait.MAY_GIVE_UP),
        tuning_order=7,
    ),
    # The batch and the loss.
    _trick(
        "accumulation",
        "Gradient accumulation",
        "Memory",
        trick_options.Accumulation,
        traits=(Trait.SPLITS_STEP,),
    ),
    _trick(
        "overfit_batch",
        "Overfit one batch",
        "Debugging",
        conflicts=(("early_stopping", _NO_VALIDATION),),
    ),
    _trick(
        "mixup",
        "Mixup",
        "Optimisation",
        trick_options.Mixup,
        needs=("sample_labels",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "cutmix",
        "CutMix",
        "Optimisation",
        trick_options.Cutmix,
        needs=("sample_labels",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "class_weights",
        "Class weights",
        "Optimisation",
        trick_options.ClassWeights,
        needs=("class_loss",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "label_smoothing",
        "Label smoothing",
        "Optimisation",
        trick_options.LabelSmoothing,
        needs=("cross_entropy",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    # The optimizer.
    _trick("fused_optimizer", "Fused optimizer", "Speed", tuning_order=2),
    _trick(
        "set_to_none",
        "zero_grad(set_to_none)",
        "Speed",
        traits=(Trait.FREES_GRADIENTS,),
        tuning_order=3,
    ),
    _trick("forget_zero_grad", "Forget zero_grad", "Debugging", traits=(Trait.KEEPS_GRADIENTS,)),
    _trick(
        "layer_rates",
        "Rates per layer",
        "Optimisation",
        trick_options.LayerRates,
        mark=LayerMark("factors", "Rate factor", "lr ×{:g}", needs_weights=True, has_factor=True),
    ),
    _trick("no_decay", "No decay on norms", "Optimisation"),
    _trick(
        "lr_finder",
        "Learning-rate finder",
        "Optimisation",
        trick_options.LrFinder,
        needs=("single_loss",),
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.TRAINS_BEFORE_RUN),
        branch=False,
    ),
    _trick(
        "schedule",
        "Learning-rate schedule",
        "Optimisation",
        trick_options.Schedule,
        preview=_PREVIEW,
    ),
    _trick("anomaly", "Anomaly detection", "Debugging", traits=(Trait.ONLY_OBSERVES,)),
    _trick("gradient_hooks", "Gradient hooks", "Debugging", trick_options.GradientHooks),
    _trick("clipping", "Gradient clipping", "Optimisation", trick_options.Clipping),
    # Validation and the result.
    _trick("ema", "Weight averaging (EMA)", "Optimisation", trick_options.Ema),
    _trick("inference_mode", "inference_mode", "Speed", traits=(Trait.COSTS_OUTSIDE_STEP,)),
    _trick(
        "best_weights",
        "Keep the best weights",
        "Optimisation",
        trick_options.BestWeights,
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.PICKS_KEPT_WEIGHTS),
    ),
    _trick(
        "early_stopping",
        "Early stopping",
        "Optimisation",
        trick_options.EarlyStopping,
        traits=(Trait.COSTS_OUTSIDE_STEP,),
    ),
    _trick("empty_cache", "empty_cache", "Memory", trick_options.EmptyCache),
    # Instruments.
    _trick(
        "tensorboard",
        "TensorBoard logging",
        "Debugging",
        trick_options.Tensorboard,
        traits=(Trait.ONLY_OBSERVES, Trait.COSTS_OUTSIDE_STEP),
    ),
    _trick(
        "histograms",
        "Histograms",
        "Debugging",
        trick_options.Histograms,
        traits=(Trait.ONLY_OBSERVES, Trait.RECORDS_HISTOGRAMS),
    ),
    _trick(
        "per_sample_gradients",
        "Per-sample gradients",
        "Debugging",
        trick_options.PerSampleGradients,
        needs=("per_sample_loss",),
        traits=(Trait.ONLY_OBSERVES, Trait.MAY_GIVE_UP),
    ),
    _trick(
        "memory_summary",
        "Memory summary",
        "Memory",
        trick_options.MemorySummary,
        traits=(Trait.ONLY_OBSERVES,),
    ),
    _trick("sync_timing", "Synchronised timing", "Debugging", traits=(Trait.ONLY_OBSERVES,)),
    _trick(
        "profiler",
        "Profiler trace",
        "Debugging",
        trick_options.Profiler,
        traits=(Trait.ONLY_OBSERVES, Trait.COSTS_OUTSIDE_STEP),
    ),
)
PLUGINS_FOLLOW = "init"
"""Where a user's tricks go in the order: they see the plain model and the unmixed batch."""

"""The training tricks. They are applied in the order listed here."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from workbench_core.locations import resource
from workbench_core.spec.catalog import trick_options as o
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry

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
    group: Group
    branch: bool = True
    """Whether it may be switched or changed part-way through a run."""
    watches: bool = False
    """It only looks, so timing trials switch it off."""
    in_steps: bool = True
    """False where its cost lies outside the usual training step, which is all that trials time."""
    conflicts: tuple[tuple[str, str], ...] = ()
    """Tricks that cannot be on beside this one, each with the reason."""
    preview: str | None = None
    """A function from its options to a curve over the run, for forms to draw. Needs no torch."""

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
    _trick("seeds", "Separate seeds", "Reproducibility", o.Seeds, branch=False),
    _trick(
        "deterministic",
        "Deterministic algorithms",
        "Reproducibility",
        o.Deterministic,
        conflicts=(("cudnn_benchmark", _BY_TIMING),),
    ),
    _trick("tf32", "TF32", "Speed"),
    _trick("cudnn_benchmark", "cuDNN benchmark", "Speed"),
    # The plain model.
    _trick("init", "Initialisation", "Optimisation", o.Init, branch=False),
    _trick("inplace", "In-place activations", "Speed"),
    _trick("channels_last", "Channels last", "Speed"),
    _trick("freeze", "Freeze layers", "Memory", o.Freeze),
    _trick("ddp", "Distributed (DDP)", "Speed", o.Ddp, branch=False),
    # What the step calls in its place.
    _trick("amp", "Mixed precision (AMP)", "Speed", o.Amp),
    _trick("checkpointing", "Activation checkpointing", "Memory", o.Checkpointing),
    _trick("compile", "Compile", "Speed", o.Compile),
    # The batch and the loss.
    _trick("accumulation", "Gradient accumulation", "Memory", o.Accumulation),
    _trick(
        "overfit_batch",
        "Overfit one batch",
        "Debugging",
        conflicts=(("early_stopping", _NO_VALIDATION),),
    ),
    _trick("mixup", "Mixup", "Optimisation", o.Mixup),
    _trick("cutmix", "CutMix", "Optimisation", o.Cutmix),
    _trick("class_weights", "Class weights", "Optimisation", o.ClassWeights),
    _trick("label_smoothing", "Label smoothing", "Optimisation", o.LabelSmoothing),
    # The optimizer.
    _trick("fused_optimizer", "Fused optimizer", "Speed"),
    _trick("set_to_none", "zero_grad(set_to_none)", "Speed"),
    _trick("forget_zero_grad", "Forget zero_grad", "Debugging"),
    _trick("layer_rates", "Rates per layer", "Optimisation", o.LayerRates),
    _trick("no_decay", "No decay on norms", "Optimisation"),
    _trick(
        "lr_finder",
        "Learning-rate finder",
        "Optimisation",
        o.LrFinder,
        in_steps=False,
        branch=False,
    ),
    _trick("schedule", "Learning-rate schedule", "Optimisation", o.Schedule, preview=_PREVIEW),
    _trick("anomaly", "Anomaly detection", "Debugging", watches=True),
    _trick("gradient_hooks", "Gradient hooks", "Debugging", o.GradientHooks),
    _trick("clipping", "Gradient clipping", "Optimisation", o.Clipping),
    # Validation and the result.
    _trick("ema", "Weight averaging (EMA)", "Optimisation", o.Ema),
    _trick("inference_mode", "inference_mode", "Speed", in_steps=False),
    _trick("best_weights", "Keep the best weights", "Optimisation", o.BestWeights, in_steps=False),
    _trick("early_stopping", "Early stopping", "Optimisation", o.EarlyStopping, in_steps=False),
    _trick("empty_cache", "empty_cache", "Memory", o.EmptyCache),
    # Instruments.
    _trick(
        "tensorboard",
        "TensorBoard logging",
        "Debugging",
        o.Tensorboard,
        in_steps=False,
        watches=True,
    ),
    _trick("histograms", "Histograms", "Debugging", o.Histograms, watches=True),
    _trick(
        "per_sample_gradients",
        "Per-sample gradients",
        "Debugging",
        o.PerSampleGradients,
        watches=True,
    ),
    _trick("memory_summary", "Memory summary", "Memory", o.MemorySummary, watches=True),
    _trick("sync_timing", "Synchronised timing", "Debugging", watches=True),
    _trick("profiler", "Profiler trace", "Debugging", o.Profiler, in_steps=False, watches=True),
)
OWN_TRICKS_FOLLOW = "init"
"""Where a user's tricks go in the order: they see the plain model and the unmixed batch."""

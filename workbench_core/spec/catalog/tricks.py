"""The training tricks. They are applied in the order listed here."""

import tomllib
from collections.abc import Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

from workbench_core.locations import resource
from workbench_core.spec.catalog import (
    data_trick_options,
    model_trick_options,
    recipe_options,
    speed_record_options,
    trick_options,
)
from workbench_core.spec.catalog.capabilities import Capability
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.catalog.trick_traits import LayerMark, Trait

Group = Literal["Your own", "Speed", "Memory", "Optimisation", "Debugging", "Reproducibility"]
OWN_GROUP: Group = "Your own"

Topic = Literal[
    "Your own",
    "Speed",
    "Memory",
    "Learning rate",
    "Optimisation",
    "Initialisation and layers",
    "Regularisation",
    "Loss and sampling",
    "Averaging and validation",
    "Debugging",
    "Reproducibility",
]
TOPICS: tuple[Topic, ...] = get_args(Topic)
"""The headings under which tricks are listed. They divide the largest group, Optimisation."""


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
    """Its broad purpose, which decides its place in a cumulative ablation."""
    topic: Topic | None = None
    """The heading that lists it, if that is narrower than its group."""
    suggested_for: Situation | None = None
    """The situation in which it is among the first tricks to try."""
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
    def heading(self) -> Topic:
        return self.topic or self.group

    def is_among(self, tricks: Container[str]) -> bool:
        """Whether those tricks include it, and not just a user's trick of the same name."""
        options = tricks.get(self.name) if isinstance(tricks, Mapping) else None
        if isinstance(options, Options):
            return type(options) is self.options
        return self.name in tricks

    @cached_property
    def card(self) -> Card:
        return Card(**tomllib.loads(resource("cards", f"{self.name}.toml").read_text("utf-8")))


def conflicts_of(name: str, tricks: Registry[TrickEntry]) -> dict[str, str]:
    """The tricks that cannot be on together with `name`, each with the reason.

    Either trick of a pair may have declared the conflict.
    """
    reasons = {}
    for entry in tricks:
        for other, reason in entry.conflicts:
            if other == name:
                reasons[entry.name] = reason
    return reasons | dict(tricks.get(name).conflicts)


def _trick(
    name: str, title: str, group: Group, options: type[Options] = Options, **fields: Any
) -> TrickEntry:
    """A built-in trick's entry. The name `no_decay` stands for `NoDecay` in no_decay.py."""
    class_name = name.title().replace("_", "")
    implementation = f"workbench_core.backend.tricks.{name}:{class_name}"
    return TrickEntry(name, title, implementation, options, group=group, **fields)


_BY_TIMING = "cuDNN's benchmark picks kernels by timing them, so two runs may pick differently."
_NO_VALIDATION = "validation only gets worse while one batch is learned, which would end the test."
_ONE_AVERAGE = "each makes its own average the weights that the run ends with."
_CLEARS_GRADIENTS = "SAM must clear the gradients between its two passes."
_PREVIEW = "workbench_core.spec.catalog.schedules:preview"

TRICKS = Registry(
    "trick",
    # These set switches of the whole process.
    _trick("seeds", "Separate seeds", "Reproducibility", trick_options.Seeds, branch=False),
    _trick(
        "deterministic",
        "Deterministic algorithms",
        "Reproducibility",
        trick_options.Deterministic,
        traits=(Trait.ONLY_DETERMINISTIC_KERNELS,),
        conflicts=(("cudnn_benchmark", _BY_TIMING),),
    ),
    _trick(
        "tf32",
        "TF32",
        "Speed",
        suggested_for=Situation.NVIDIA_GPU,
        traits=(Trait.FOLLOWS_HARDWARE,),
        tuning_order=5,
    ),
    _trick("cudnn_benchmark", "cuDNN benchmark", "Speed", tuning_order=6),
    # These change the model itself.
    _trick(
        "init",
        "Initialisation",
        "Optimisation",
        trick_options.Init,
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    _trick(
        "dirac",
        "Identity (Dirac) initialisation",
        "Optimisation",
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    _trick(
        "zero_init_residual",
        "Zero-initialised residuals",
        "Optimisation",
        suggested_for=Situation.UNTRAINED_CONVOLUTIONS,
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    _trick(
        "blur_pool",
        "BlurPool",
        "Optimisation",
        model_trick_options.BlurPool,
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.CHANGES_LAYERS,),
    ),
    _trick("inplace", "In-place activations", "Speed", traits=(Trait.KEEPS_FEWER_ACTIVATIONS,)),
    _trick(
        "channels_last",
        "Channels last",
        "Speed",
        suggested_for=Situation.CONVOLUTIONS,
        traits=(Trait.CHANNELS_LAST,),
        tuning_order=1,
    ),
    _trick(
        "stochastic_depth",
        "Stochastic depth",
        "Optimisation",
        model_trick_options.StochasticDepth,
        topic="Regularisation",
    ),
    _trick(
        "freeze",
        "Freeze layers",
        "Memory",
        trick_options.Freeze,
        suggested_for=Situation.PRETRAINED,
        traits=(Trait.KEEPS_FEWER_ACTIVATIONS,),
        mark=LayerMark("layers", "Freeze", "frozen", needs_weights=True),
    ),
    _trick(
        "whitening",
        "Patch whitening",
        "Optimisation",
        speed_record_options.Whitening,
        topic="Initialisation and layers",
        suggested_for=Situation.UNTRAINED_CONVOLUTIONS,
        branch=False,
        needs=("plain_model",),
        traits=(Trait.KEEPS_FEWER_ACTIVATIONS,),
    ),
    _trick(
        "ddp",
        "Distributed (DDP)",
        "Speed",
        trick_options.Ddp,
        branch=False,
        traits=(Trait.STARTS_RANKS,),
    ),
    # These change how the step calls the model.
    _trick(
        "amp",
        "Mixed precision (AMP)",
        "Speed",
        trick_options.Amp,
        suggested_for=Situation.NVIDIA_GPU,
        traits=(Trait.LOWERS_PRECISION,),
        tuning_order=4,
        memory_remedy="Use mixed precision",
    ),
    _trick(
        "checkpointing",
        "Activation checkpointing",
        "Memory",
        trick_options.Checkpointing,
        traits=(Trait.KEEPS_FEWER_ACTIVATIONS,),
        memory_remedy="Checkpoint activations",
        mark=LayerMark("blocks", "Checkpoint", "ckpt"),
    ),
    _trick(
        "compile",
        "Compile",
        "Speed",
        trick_options.Compile,
        suggested_for=Situation.LONG_GPU_RUN,
        needs=("compilable_model",),
        traits=(Trait.SLOW_TO_START, Trait.MAY_GIVE_UP, Trait.KEEPS_FEWER_ACTIVATIONS),
        tuning_order=7,
    ),
    # These change the batch and the loss.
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
        "alternating_flips",
        "Alternating flips",
        "Optimisation",
        topic="Regularisation",
        traits=(Trait.ALTERNATES_FLIPS,),
    ),
    _trick(
        "reflect_padding",
        "Reflect padding",
        "Optimisation",
        topic="Regularisation",
        traits=(Trait.REFLECTS_SHIFTS,),
    ),
    _trick(
        "progressive_resizing",
        "Progressive resizing",
        "Speed",
        data_trick_options.ProgressiveResizing,
        needs=("any_image_size",),
    ),
    _trick(
        "validation_size",
        "Another size for validation",
        "Optimisation",
        data_trick_options.ValidationSize,
        topic="Averaging and validation",
        branch=False,
        needs=("whole_image_targets",),
        traits=(Trait.RESIZES_VALIDATION, Trait.COSTS_OUTSIDE_STEP),
    ),
    _trick(
        "balanced_sampling",
        "Balanced sampling",
        "Optimisation",
        data_trick_options.BalancedSampling,
        topic="Loss and sampling",
        suggested_for=Situation.UNEQUAL_CLASSES,
        needs=("sample_labels",),
    ),
    _trick(
        "mixup",
        "Mixup",
        "Optimisation",
        trick_options.Mixup,
        topic="Regularisation",
        suggested_for=Situation.FEW_SAMPLES,
        needs=("sample_labels",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "cutmix",
        "CutMix",
        "Optimisation",
        trick_options.Cutmix,
        topic="Regularisation",
        needs=("sample_labels",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "class_weights",
        "Class weights",
        "Optimisation",
        trick_options.ClassWeights,
        topic="Loss and sampling",
        suggested_for=Situation.UNEQUAL_CLASSES,
        needs=("class_loss",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "label_smoothing",
        "Label smoothing",
        "Optimisation",
        trick_options.LabelSmoothing,
        topic="Regularisation",
        suggested_for=Situation.FEW_SAMPLES,
        needs=("cross_entropy",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "focal_loss",
        "Focal loss",
        "Optimisation",
        recipe_options.FocalLoss,
        topic="Loss and sampling",
        needs=("cross_entropy",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    _trick(
        "distillation",
        "Distillation",
        "Optimisation",
        recipe_options.Distillation,
        topic="Loss and sampling",
        needs=("sample_labels",),
    ),
    # These work on the gradients and the optimizer.
    _trick(
        "sam",
        "SAM (flat minima)",
        "Optimisation",
        recipe_options.Sam,
        topic="Regularisation",
        needs=("single_loss",),
        conflicts=(("forget_zero_grad", _CLEARS_GRADIENTS),),
    ),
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
        topic="Learning rate",
        suggested_for=Situation.PRETRAINED,
        mark=LayerMark("factors", "Rate factor", "lr ×{:g}", needs_weights=True, has_factor=True),
    ),
    _trick("no_decay", "No decay on norms", "Optimisation"),
    _trick(
        "bias_rate",
        "Rate of biases and norms",
        "Optimisation",
        speed_record_options.BiasRate,
        topic="Learning rate",
    ),
    _trick(
        "lr_finder",
        "Learning-rate finder",
        "Optimisation",
        trick_options.LrFinder,
        topic="Learning rate",
        needs=("single_loss",),
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.TRAINS_BEFORE_RUN),
        branch=False,
    ),
    _trick(
        "schedule",
        "Learning-rate schedule",
        "Optimisation",
        trick_options.Schedule,
        topic="Learning rate",
        suggested_for=Situation.ANY_RUN,
        preview=_PREVIEW,
    ),
    _trick("anomaly", "Anomaly detection", "Debugging", traits=(Trait.ONLY_OBSERVES,)),
    _trick("gradient_hooks", "Gradient hooks", "Debugging", trick_options.GradientHooks),
    _trick(
        "clipping",
        "Gradient clipping",
        "Optimisation",
        trick_options.Clipping,
        suggested_for=Situation.SEQUENCE_LAYERS,
    ),
    # These act after the update, or in validation.
    _trick(
        "lookahead",
        "Lookahead",
        "Optimisation",
        speed_record_options.Lookahead,
        topic="Averaging and validation",
    ),
    _trick(
        "ema",
        "EMA (fading average)",
        "Optimisation",
        trick_options.Ema,
        topic="Averaging and validation",
        suggested_for=Situation.ANY_RUN,
    ),
    _trick(
        "tta",
        "Test-time augmentation",
        "Optimisation",
        speed_record_options.Tta,
        topic="Averaging and validation",
        needs=("averaged_outputs",),
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.CHANGES_PREDICTIONS),
    ),
    _trick(
        "swa",
        "SWA (late average)",
        "Optimisation",
        recipe_options.Swa,
        topic="Averaging and validation",
        traits=(Trait.COSTS_OUTSIDE_STEP,),
        conflicts=(("ema", _ONE_AVERAGE),),
    ),
    _trick("inference_mode", "inference_mode", "Speed", traits=(Trait.COSTS_OUTSIDE_STEP,)),
    _trick(
        "best_weights",
        "Keep the best weights",
        "Optimisation",
        trick_options.BestWeights,
        topic="Averaging and validation",
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.PICKS_KEPT_WEIGHTS, Trait.FOLLOWS_VALIDATION),
    ),
    _trick(
        "early_stopping",
        "Early stopping",
        "Optimisation",
        trick_options.EarlyStopping,
        topic="Averaging and validation",
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.FOLLOWS_VALIDATION),
    ),
    _trick("empty_cache", "empty_cache", "Memory", trick_options.EmptyCache),
    # These only observe.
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
    _trick(
        "host_waits",
        "Host waits",
        "Debugging",
        trick_options.HostWaits,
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
"""Plugins are applied after this trick, so they see the unwrapped model and the unmixed batch."""

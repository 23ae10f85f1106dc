"""The tricks that act once the weights are updated, in the order they are applied."""

from workbench_core.spec.catalog import (
    recipe_options,
    speed_record_options,
    trick_options,
)
from workbench_core.spec.catalog.trick_entry import built_in
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.catalog.trick_traits import Trait

_ONE_AVERAGE = "each makes its own average the weights that the run ends with."

AFTER_UPDATE = (
    built_in(
        "lookahead",
        "Lookahead",
        "Optimisation",
        speed_record_options.Lookahead,
        topic="Averaging and validation",
    ),
    built_in(
        "ema",
        "EMA (fading average)",
        "Optimisation",
        trick_options.Ema,
        topic="Averaging and validation",
        suggested_for=Situation.ANY_RUN,
    ),
    built_in(
        "tta",
        "Test-time augmentation",
        "Optimisation",
        speed_record_options.Tta,
        topic="Averaging and validation",
        needs=("averaged_outputs",),
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.CHANGES_PREDICTIONS),
    ),
    built_in(
        "swa",
        "SWA (late average)",
        "Optimisation",
        recipe_options.Swa,
        topic="Averaging and validation",
        traits=(Trait.COSTS_OUTSIDE_STEP,),
        conflicts=(("ema", _ONE_AVERAGE),),
    ),
    built_in("inference_mode", "inference_mode", "Speed", traits=(Trait.COSTS_OUTSIDE_STEP,)),
    built_in(
        "best_weights",
        "Keep the best weights",
        "Optimisation",
        trick_options.BestWeights,
        topic="Averaging and validation",
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.PICKS_KEPT_WEIGHTS, Trait.FOLLOWS_VALIDATION),
    ),
    built_in(
        "early_stopping",
        "Early stopping",
        "Optimisation",
        trick_options.EarlyStopping,
        topic="Averaging and validation",
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.FOLLOWS_VALIDATION),
    ),
    built_in("empty_cache", "empty_cache", "Memory", trick_options.EmptyCache),
)
"""These act after the update, or in validation."""

OBSERVERS = (
    built_in(
        "tensorboard",
        "TensorBoard logging",
        "Debugging",
        trick_options.Tensorboard,
        traits=(Trait.ONLY_OBSERVES, Trait.COSTS_OUTSIDE_STEP),
    ),
    built_in(
        "histograms",
        "Histograms",
        "Debugging",
        trick_options.Histograms,
        traits=(Trait.ONLY_OBSERVES, Trait.RECORDS_HISTOGRAMS),
    ),
    built_in(
        "per_sample_gradients",
        "Per-sample gradients",
        "Debugging",
        trick_options.PerSampleGradients,
        needs=("per_sample_loss",),
        traits=(Trait.ONLY_OBSERVES, Trait.MAY_GIVE_UP),
    ),
    built_in(
        "memory_summary",
        "Memory summary",
        "Memory",
        trick_options.MemorySummary,
        traits=(Trait.ONLY_OBSERVES,),
    ),
    built_in(
        "host_waits",
        "Host waits",
        "Debugging",
        trick_options.HostWaits,
        traits=(Trait.ONLY_OBSERVES,),
    ),
    built_in("sync_timing", "Synchronised timing", "Debugging", traits=(Trait.ONLY_OBSERVES,)),
    built_in(
        "profiler",
        "Profiler trace",
        "Debugging",
        trick_options.Profiler,
        traits=(Trait.ONLY_OBSERVES, Trait.COSTS_OUTSIDE_STEP),
    ),
)
"""These only observe."""

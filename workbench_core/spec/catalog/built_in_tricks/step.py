"""The tricks that act inside a training step, in the order they are applied."""

from workbench_core.spec.catalog import (
    data_trick_options,
    recipe_options,
    speed_record_options,
    trick_options,
)
from workbench_core.spec.catalog.trick_entry import built_in
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.catalog.trick_traits import LayerMark, Trait

_NO_VALIDATION = "validation only gets worse while one batch is learned, which would end the test."
_CLEARS_GRADIENTS = "SAM must clear the gradients between its two passes."
_MIXED = "a mixed image has no loss that belongs to one sample."
_PREVIEW = "workbench_core.spec.catalog.schedules:preview"

BATCH_AND_LOSS = (
    built_in(
        "accumulation",
        "Gradient accumulation",
        "Memory",
        trick_options.Accumulation,
        traits=(Trait.SPLITS_STEP,),
    ),
    built_in(
        "overfit_batch",
        "Overfit one batch",
        "Debugging",
        traits=(Trait.TRAINS_ON_ONE_BATCH,),
        conflicts=(("early_stopping", _NO_VALIDATION),),
    ),
    built_in(
        "alternating_flips",
        "Alternating flips",
        "Optimisation",
        topic="Regularisation",
        traits=(Trait.ALTERNATES_FLIPS,),
    ),
    built_in(
        "reflect_padding",
        "Reflect padding",
        "Optimisation",
        topic="Regularisation",
        traits=(Trait.REFLECTS_SHIFTS,),
    ),
    built_in(
        "progressive_resizing",
        "Progressive resizing",
        "Speed",
        data_trick_options.ProgressiveResizing,
        needs=("any_image_size",),
    ),
    built_in(
        "validation_size",
        "Another size for validation",
        "Optimisation",
        data_trick_options.ValidationSize,
        topic="Averaging and validation",
        branch=False,
        needs=("whole_image_targets",),
        traits=(Trait.RESIZES_VALIDATION, Trait.COSTS_OUTSIDE_STEP),
    ),
    built_in(
        "balanced_sampling",
        "Balanced sampling",
        "Optimisation",
        data_trick_options.BalancedSampling,
        topic="Loss and sampling",
        suggested_for=Situation.UNEQUAL_CLASSES,
        needs=("sample_labels",),
    ),
    built_in(
        "hard_examples",
        "Hard example mining",
        "Optimisation",
        data_trick_options.HardExamples,
        topic="Loss and sampling",
        needs=("sample_labels",),
        conflicts=(
            ("balanced_sampling", "each decides how often a sample is drawn."),
            ("mixup", _MIXED),
            ("cutmix", _MIXED),
        ),
    ),
    built_in(
        "mixup",
        "Mixup",
        "Optimisation",
        trick_options.Mixup,
        topic="Regularisation",
        suggested_for=Situation.FEW_SAMPLES,
        needs=("sample_labels",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    built_in(
        "cutmix",
        "CutMix",
        "Optimisation",
        trick_options.Cutmix,
        topic="Regularisation",
        needs=("sample_labels",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    built_in(
        "class_weights",
        "Class weights",
        "Optimisation",
        trick_options.ClassWeights,
        topic="Loss and sampling",
        suggested_for=Situation.UNEQUAL_CLASSES,
        needs=("class_loss",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    built_in(
        "label_smoothing",
        "Label smoothing",
        "Optimisation",
        trick_options.LabelSmoothing,
        topic="Regularisation",
        suggested_for=Situation.FEW_SAMPLES,
        needs=("cross_entropy",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    built_in(
        "focal_loss",
        "Focal loss",
        "Optimisation",
        recipe_options.FocalLoss,
        topic="Loss and sampling",
        needs=("cross_entropy",),
        traits=(Trait.CHANGES_CROSS_ENTROPY,),
    ),
    built_in(
        "distillation",
        "Distillation",
        "Optimisation",
        recipe_options.Distillation,
        topic="Loss and sampling",
        needs=("sample_labels",),
    ),
)
"""These change the batch and the loss."""

GRADIENTS_AND_OPTIMIZER = (
    built_in(
        "sam",
        "SAM (flat minima)",
        "Optimisation",
        recipe_options.Sam,
        topic="Regularisation",
        needs=("single_loss",),
        conflicts=(("forget_zero_grad", _CLEARS_GRADIENTS),),
    ),
    built_in("fused_optimizer", "Fused optimizer", "Speed", tuning_order=2),
    built_in(
        "set_to_none",
        "zero_grad(set_to_none)",
        "Speed",
        traits=(Trait.FREES_GRADIENTS,),
        tuning_order=3,
    ),
    built_in("forget_zero_grad", "Forget zero_grad", "Debugging", traits=(Trait.KEEPS_GRADIENTS,)),
    built_in(
        "layer_rates",
        "Rates per layer",
        "Optimisation",
        trick_options.LayerRates,
        topic="Learning rate",
        suggested_for=Situation.PRETRAINED,
        mark=LayerMark("factors", "Rate factor", "lr ×{:g}", needs_weights=True, has_factor=True),
    ),
    built_in("no_decay", "No decay on norms", "Optimisation"),
    built_in(
        "bias_rate",
        "Rate of biases and norms",
        "Optimisation",
        speed_record_options.BiasRate,
        topic="Learning rate",
    ),
    built_in(
        "lr_finder",
        "Learning-rate finder",
        "Optimisation",
        trick_options.LrFinder,
        topic="Learning rate",
        needs=("single_loss",),
        traits=(Trait.COSTS_OUTSIDE_STEP, Trait.TRAINS_BEFORE_RUN),
        branch=False,
    ),
    built_in(
        "schedule",
        "Learning-rate schedule",
        "Optimisation",
        trick_options.Schedule,
        topic="Learning rate",
        suggested_for=Situation.ANY_RUN,
        preview=_PREVIEW,
    ),
    built_in("anomaly", "Anomaly detection", "Debugging", traits=(Trait.ONLY_OBSERVES,)),
    built_in("gradient_hooks", "Gradient hooks", "Debugging", trick_options.GradientHooks),
    built_in(
        "clipping",
        "Gradient clipping",
        "Optimisation",
        trick_options.Clipping,
        suggested_for=Situation.SEQUENCE_LAYERS,
    ),
)
"""These work on the gradients and the optimizer."""

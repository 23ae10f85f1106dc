"""The tricks that prepare the process and the model, in the order they are applied."""

from workbench_core.spec.catalog import (
    model_trick_options,
    speed_record_options,
    trick_options,
)
from workbench_core.spec.catalog.trick_entry import built_in
from workbench_core.spec.catalog.trick_situations import Situation
from workbench_core.spec.catalog.trick_traits import LayerMark, Trait

_BY_TIMING = "cuDNN's benchmark picks kernels by timing them, so two runs may pick differently."

PROCESS_SWITCHES = (
    built_in("seeds", "Separate seeds", "Reproducibility", trick_options.Seeds, branch=False),
    built_in(
        "deterministic",
        "Deterministic algorithms",
        "Reproducibility",
        trick_options.Deterministic,
        traits=(Trait.ONLY_DETERMINISTIC_KERNELS,),
        conflicts=(("cudnn_benchmark", _BY_TIMING),),
    ),
    built_in(
        "tf32",
        "TF32",
        "Speed",
        suggested_for=Situation.NVIDIA_GPU,
        traits=(Trait.FOLLOWS_HARDWARE,),
        tuning_order=5,
    ),
    built_in("cudnn_benchmark", "cuDNN benchmark", "Speed", tuning_order=6),
)
"""These set switches of the whole process."""

MODEL_CHANGES = (
    built_in(
        "init",
        "Initialisation",
        "Optimisation",
        trick_options.Init,
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    built_in(
        "dirac",
        "Identity (Dirac) initialisation",
        "Optimisation",
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    built_in(
        "zero_init_residual",
        "Zero-initialised residuals",
        "Optimisation",
        suggested_for=Situation.UNTRAINED_CONVOLUTIONS,
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.SPARES_PRETRAINED,),
    ),
    built_in(
        "blur_pool",
        "BlurPool",
        "Optimisation",
        model_trick_options.BlurPool,
        topic="Initialisation and layers",
        branch=False,
        traits=(Trait.CHANGES_LAYERS,),
    ),
    built_in("inplace", "In-place activations", "Speed", traits=(Trait.KEEPS_FEWER_ACTIVATIONS,)),
    built_in(
        "channels_last",
        "Channels last",
        "Speed",
        suggested_for=Situation.CONVOLUTIONS,
        traits=(Trait.CHANNELS_LAST,),
        tuning_order=1,
    ),
    built_in(
        "stochastic_depth",
        "Stochastic depth",
        "Optimisation",
        model_trick_options.StochasticDepth,
        topic="Regularisation",
    ),
    built_in(
        "freeze",
        "Freeze layers",
        "Memory",
        trick_options.Freeze,
        suggested_for=Situation.PRETRAINED,
        traits=(Trait.FREEZES_WEIGHTS, Trait.KEEPS_FEWER_ACTIVATIONS),
        mark=LayerMark("layers", "Freeze", "frozen", needs_weights=True),
    ),
    built_in(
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
    built_in("winograd", "Winograd convolutions", "Speed", speed_record_options.Winograd),
    built_in(
        "lora",
        "Low-rank adaptation (LoRA)",
        "Memory",
        model_trick_options.Lora,
        branch=False,
        traits=(
            Trait.SPARES_PRETRAINED,
            Trait.TRAINS_BY_PRETRAINED,
            Trait.FREEZES_WEIGHTS,
            Trait.KEEPS_FEWER_ACTIVATIONS,
        ),
        extra=("peft", "hf"),
        conflicts=(
            ("freeze", "LoRA already freezes all but its adapters and the layers under 'trained'."),
            ("whitening", "Whitening replaces a layer of the model that LoRA keeps as it is."),
            ("winograd", "An adapter cannot be merged into a Winograd convolution."),
        ),
    ),
    built_in(
        "ddp",
        "Distributed (DDP)",
        "Speed",
        trick_options.Ddp,
        branch=False,
        traits=(Trait.STARTS_RANKS,),
    ),
)
"""These change the model itself."""

MODEL_CALLS = (
    built_in(
        "amp",
        "Mixed precision (AMP)",
        "Speed",
        trick_options.Amp,
        suggested_for=Situation.NVIDIA_GPU,
        traits=(Trait.LOWERS_PRECISION,),
        tuning_order=4,
        memory_remedy="Use mixed precision",
    ),
    built_in(
        "checkpointing",
        "Activation checkpointing",
        "Memory",
        trick_options.Checkpointing,
        traits=(Trait.KEEPS_FEWER_ACTIVATIONS,),
        memory_remedy="Checkpoint activations",
        mark=LayerMark("blocks", "Checkpoint", "ckpt"),
    ),
    built_in(
        "compile",
        "Compile",
        "Speed",
        trick_options.Compile,
        suggested_for=Situation.LONG_GPU_RUN,
        needs=("compilable_model",),
        traits=(Trait.SLOW_TO_START, Trait.MAY_GIVE_UP, Trait.KEEPS_FEWER_ACTIVATIONS),
        tuning_order=7,
    ),
)
"""These change how the step calls the model."""

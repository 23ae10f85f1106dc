"""The options of each trick. `[tricks]` in an experiment is checked against these."""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Auto, Options, option

_MOST_STEPS = 10**9
LAYERS_HELP = "A layer is a node's id or a dotted path, and may hold * and ?."


def _every(default: int, help: str) -> Any:
    return option(default, help, label="Every (steps)", low=1, high=_MOST_STEPS)


def _seed(whose: str, label: str) -> Any:
    help = f"Seeds {whose}. 'auto' is the experiment's seed; 'fresh' draws one, and records it."
    return option("auto", help, label=label, low=0, high=2**31 - 1)


class Amp(Options):
    dtype: Literal["bf16", "fp16"] | Auto = option(
        "auto",
        "fp16 brings a gradient scaler; 'auto' is bf16 unless the GPU lacks it.",
        label="Precision",
    )
    scaler: bool = option(
        True,
        "Scale the loss up before the backward pass. Without it, small fp16 gradients become 0.",
        label="Gradient scaler",
        advanced=True,
        when=("dtype", "fp16", "auto"),
    )


class Compile(Options):
    mode: Literal["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"] = (
        option("default", "The mode passed to torch.compile.")
    )
    fullgraph: bool = option(
        False, "Allow no graph break: with one, the run is eager and says where.", advanced=True
    )
    dynamic: bool = option(
        False, "One graph for every batch size, in place of one for each.", advanced=True
    )


class Ddp(Options):
    ranks: int | Auto = option(
        "auto",
        "Processes that train. 'auto' is what torchrun started, else one a GPU, else 2.",
        low=1,
        high=4096,
    )
    sync_batch_norm: bool = option(
        False, "Take BatchNorm's statistics over all ranks.", label="SyncBatchNorm"
    )
    find_unused: Auto | Literal["on", "off"] = option(
        "auto",
        "Look at every step for weights that got no gradient, as when layers are skipped at "
        "random. 'auto' does so for your own modules, and where a trial pass finds some.",
        advanced=True,
    )
    devices: tuple[str, ...] = option(
        (),
        "The GPU of each rank on a machine, as train.device names them. Empty is train.device "
        "and those after it.",
        label="GPUs",
        advanced=True,
        editor="words",
    )


class Accumulation(Options):
    steps: int = option(
        4,
        "Micro-batches added up into each optimizer step.",
        label="Micro-batches",
        low=1,
        high=65_536,
    )


class Checkpointing(Options):
    blocks: tuple[str, ...] | Auto = option(
        "auto",
        f"The blocks to recompute. 'auto' takes the model's own, or runs of layers. {LAYERS_HELP}",
        editor="layers",
    )


class Freeze(Options):
    layers: tuple[str, ...] | Auto = option(
        "auto", f"What does not train. 'auto' is all but the last. {LAYERS_HELP}", editor="layers"
    )
    thaw: dict[str, int] = option(
        {},
        "Frozen layers, each with the step at which it starts to train.",
        label="Thaw at step",
        editor="layers",
        low=1,
        high=_MOST_STEPS,
    )


class EmptyCache(Options):
    every: int = _every(100, "Steps between calls.")


class MemorySummary(Options):
    every: int = _every(500, "Steps between summaries.")


class Schedule(Options):
    kind: Literal[
        "one_cycle", "cosine", "step", "multi_step", "cyclical", "plateau", "constant"
    ] = option("one_cycle", "The curve's shape. train.lr is its highest point.")
    warmup: float | Auto = option(
        "auto",
        "Share of the run spent rising. 'auto' is 0.3 for one_cycle, else 0.",
        label="Warm-up",
        low=0,
        high=0.99,
        when=("kind", "one_cycle", "cosine", "step", "multi_step", "plateau", "constant"),
    )
    gamma: float = option(
        0.1,
        "What each drop multiplies the rate by; for cyclical, the lowest rate as a share.",
        label="Factor",
        low=1e-6,
        high=0.999,
        when=("kind", "step", "multi_step", "cyclical", "plateau"),
    )
    period: float = option(
        0.34,
        "Share of the run between two drops, or that one cycle takes.",
        low=1e-6,
        high=1,
        when=("kind", "step", "cyclical"),
    )
    milestones: tuple[float, ...] = option(
        (0.5, 0.75),
        "Where the rate drops, as shares of the run after the warm-up.",
        low=0,
        high=1,
        when=("kind", "multi_step"),
    )
    patience: int = option(
        1,
        "Validations with no lower loss that pass before a drop.",
        low=0,
        high=10**6,
        when=("kind", "plateau"),
    )


class LrFinder(Options):
    use: bool = option(True, "Train at the rate found, in place of train.lr.", label="Use the rate")
    steps: int = option(100, "Steps of the trial.", low=10, high=10_000, advanced=True)
    lowest: float = option(1e-6, "The trial's first rate.", low=1e-12, high=1000, advanced=True)
    highest: float = option(10.0, "The trial's last rate.", low=1e-12, high=1000, advanced=True)
    found: float | Auto = option(
        "auto",
        "The trial's result, which a run records; a number skips the trial.",
        low=0,
        high=1000,
        advanced=True,
    )


class LayerRates(Options):
    factors: dict[str, float] | Auto = option(
        "auto",
        "Layers, each with its multiple of train.lr; the last match counts. 'auto' is 0.1 for all "
        f"but the last layer. {LAYERS_HELP}",
        editor="layers",
        low=0,
        high=10**6,
    )


class Clipping(Options):
    by: Literal["norm", "value"] = option(
        "norm", "Shorten the whole gradient, or cut each of its values.", label="Clip by"
    )
    limit: float = option(1.0, "The largest norm, or value, let through.", low=1e-12, high=1e12)


class Ema(Options):
    decay: float = option(
        0.99, "The average spans about 1 / (1 - decay) steps.", low=0, high=0.999999
    )


class BestWeights(Options):
    metric: Literal["main", "loss"] = option(
        "main", "What to judge by: the task's main validation metric, or the validation loss."
    )


class EarlyStopping(BestWeights):
    patience: int = option(
        3, "Validations in a row with no gain that end the run.", low=1, high=10**6
    )
    min_gain: float = option(
        0.0, "The least change that counts.", label="Least gain", low=0, high=1e9
    )


class Init(Options):
    scheme: Literal[
        "kaiming_normal",
        "kaiming_uniform",
        "xavier_normal",
        "xavier_uniform",
        "orthogonal",
        "normal",
        "zeros",
    ] = option("kaiming_normal", "How convolutions and linear layers start. Biases start at 0.")
    std: float = option(
        0.02, "The standard deviation.", low=0, high=1000, when=("scheme", "normal")
    )


class ClassWeights(Options):
    weights: tuple[float, ...] | Literal["balanced"] = option(
        "balanced",
        "One for each class, in order. 'balanced' is inverse to its count.",
        low=0,
        high=1e9,
    )


class LabelSmoothing(Options):
    amount: float = option(0.1, "Share of each label spread over all classes.", low=1e-6, high=1)


class Mixup(Options):
    alpha: float = option(
        0.2, "Of the beta distribution: higher mixes more evenly.", low=1e-3, high=100
    )


class Cutmix(Options):
    alpha: float = option(
        1.0, "Of the beta distribution: higher gives larger boxes.", low=1e-3, high=100
    )


class Histograms(Options):
    every: int = _every(50, "Steps between probes.")
    samples: int = option(32, "Samples of the batch that each probe looks at.", low=2, high=65_536)


class GradientHooks(Options):
    every: int = _every(10, "Steps between records of each layer's gradient norm.")
    scale: dict[str, float] = option(
        {},
        f"Layers, each with a factor for its gradient. {LAYERS_HELP}",
        low=-1e6,
        high=1e6,
        editor="layers",
    )
    clip: dict[str, float] = option(
        {},
        "Layers, each with the largest norm of its gradient.",
        editor="layers",
        low=1e-12,
        high=1e12,
    )


class PerSampleGradients(Options):
    every: int = _every(50, "Steps between probes.")
    samples: int = option(16, "Samples of the batch that each probe looks at.", low=1, high=4096)


class Profiler(Options):
    start: int = option(3, "The first step traced.", low=1, high=_MOST_STEPS)
    steps: int = option(2, "How many steps are traced.", low=1, high=100)


class Tensorboard(Options):
    folder: str = option(
        "auto", "Where the events go. 'auto' is RUN.tensorboard, beside the run.", editor="folder"
    )


class Seeds(Options):
    python: int | Auto | Literal["fresh"] = _seed("the random module", "Python")
    numpy: int | Auto | Literal["fresh"] = _seed("NumPy's global generator", "NumPy")
    torch: int | Auto | Literal["fresh"] = _seed("torch on the CPU and on every GPU", "torch")


class Deterministic(Options):
    warn_only: bool = option(False, "Go on when an operation has no deterministic version.")

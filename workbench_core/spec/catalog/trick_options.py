"""The options of each trick. The `[tricks]` table of an experiment is checked against these.

Each class is named after its trick.
"""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Auto, Options, option

_MOST_STEPS = 10**9
LAYERS_HELP = "Name a layer by its node's id or its dotted path; * and ? are wildcards."


def _every(default: int, help: str) -> Any:
    return option(default, help, label="Every (steps)", low=1, high=_MOST_STEPS)


def _seed(generator: str, label: str) -> Any:
    help = (
        f"The seed of {generator}. 'auto' uses the experiment's seed; 'fresh' draws a new one "
        "and records it."
    )
    return option("auto", help, label=label, low=0, high=2**31 - 1)


class Amp(Options):
    """Which 16-bit type mixed precision uses."""

    dtype: Literal["bf16", "fp16"] | Auto = option(
        "auto",
        "The 16-bit type. fp16 also uses a gradient scaler. 'auto' is bf16, or fp16 on a GPU "
        "without bf16.",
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
    """The arguments of `torch.compile`."""

    mode: Literal["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"] = (
        option("default", "The mode passed to torch.compile.")
    )
    fullgraph: bool = option(
        False,
        "Require the model to compile as one graph. If it does not, the run trains without "
        "compiling and says where the graph broke.",
        advanced=True,
    )
    dynamic: bool = option(
        False,
        "Compile one graph that takes any batch size, instead of one for each size.",
        advanced=True,
    )


class Ddp(Options):
    """How many processes train, where, and what they share."""

    ranks: int | Auto = option(
        "auto",
        "The number of training processes. 'auto' is as many as torchrun started; otherwise one "
        "for each GPU, or 2 on a CPU.",
        low=1,
        high=4096,
    )
    sync_batch_norm: bool = option(
        False,
        "Compute BatchNorm's statistics over the samples of all ranks.",
        label="SyncBatchNorm",
    )
    find_unused: Auto | Literal["on", "off"] = option(
        "auto",
        "Check at every step for weights that got no gradient, as when layers are skipped at "
        "random. 'auto' checks if the model has your own modules, or a trial pass finds such "
        "weights.",
        advanced=True,
    )
    devices: tuple[str, ...] = option(
        (),
        "The GPU of each rank on this machine, named as in train.device. If it is empty, the "
        "ranks take train.device and the GPUs after it.",
        label="GPUs",
        advanced=True,
        editor="words",
    )


class Accumulation(Options):
    """How many micro-batches make one step."""

    steps: int = option(
        4,
        "The number of micro-batches whose gradients are added up for each optimizer step.",
        label="Micro-batches",
        low=1,
        high=65_536,
    )


class Checkpointing(Options):
    """Which blocks are recomputed in the backward pass."""

    blocks: tuple[str, ...] | Auto = option(
        "auto",
        "The blocks to recompute. 'auto' takes the model's own blocks, or groups of consecutive "
        f"layers. {LAYERS_HELP}",
        editor="layers",
    )


class Freeze(Options):
    """Which layers do not train, and until when."""

    layers: tuple[str, ...] | Auto = option(
        "auto",
        f"The layers that do not train. 'auto' freezes all but the last. {LAYERS_HELP}",
        editor="layers",
    )
    thaw: dict[str, int] = option(
        {},
        "Frozen layers, each with the step at which it starts to train.",
        label="Thaw at step",
        names_steps=True,
        editor="layers",
        low=1,
        high=_MOST_STEPS,
    )


class EmptyCache(Options):
    """How often the GPU's cache is emptied."""

    every: int = _every(100, "The number of steps between two calls of empty_cache.")


class MemorySummary(Options):
    """How often memory is summarised."""

    every: int = _every(500, "The number of steps between two summaries.")


class Schedule(Options):
    """The shape of the learning-rate schedule. Lengths are fractions of the run."""

    kind: Literal[
        "one_cycle",
        "cosine",
        "linear",
        "wsd",
        "step",
        "multi_step",
        "cyclical",
        "plateau",
        "constant",
    ] = option(
        "one_cycle",
        "The shape of the curve. Its highest point is train.lr. 'wsd' is warm-up, stable, "
        "decay: it stays there, and falls in a line at the end.",
    )
    warmup: float | Auto = option(
        "auto",
        "The fraction of the run during which the rate rises. 'auto' is 0.3 for one_cycle, 0.05 "
        "for wsd, and 0 for the others.",
        label="Warm-up",
        low=0,
        high=0.99,
        when=(
            "kind",
            "one_cycle",
            "cosine",
            "linear",
            "wsd",
            "step",
            "multi_step",
            "plateau",
            "constant",
        ),
    )
    decay: float = option(
        0.2,
        "The fraction of the run, at its end, during which the rate falls. It never overlaps the "
        "warm-up.",
        low=1e-6,
        high=1,
        when=("kind", "wsd"),
    )
    final: float = option(
        0.0,
        "The rate that the fall ends at, as a fraction of the highest.",
        label="Final fraction",
        low=0,
        high=0.999,
        when=("kind", "cosine", "linear", "wsd"),
    )
    gamma: float = option(
        0.1,
        "Each drop multiplies the rate by this. For cyclical, it is the lowest rate as a fraction "
        "of the highest.",
        label="Factor",
        low=1e-6,
        high=0.999,
        when=("kind", "step", "multi_step", "cyclical", "plateau"),
    )
    period: float = option(
        0.34,
        "The fraction of the run between two drops, or the length of one cycle.",
        low=1e-6,
        high=1,
        when=("kind", "step", "cyclical"),
    )
    milestones: tuple[float, ...] = option(
        (0.5, 0.75),
        "Where the rate drops, as fractions of the run after the warm-up.",
        low=0,
        high=1,
        when=("kind", "multi_step"),
    )
    patience: int = option(
        1,
        "How many validations without a lower loss are tolerated before the rate drops.",
        low=0,
        high=10**6,
        when=("kind", "plateau"),
    )


class LrFinder(Options):
    """The range of rates that the finder tries, and what becomes of its answer."""

    use: bool = option(
        True, "Train at the rate that was found, instead of train.lr.", label="Use the rate"
    )
    steps: int = option(
        100, "The number of steps in the trial.", low=10, high=10_000, advanced=True
    )
    lowest: float = option(1e-6, "The first rate to try.", low=1e-12, high=1000, advanced=True)
    highest: float = option(10.0, "The last rate to try.", low=1e-12, high=1000, advanced=True)
    found: float | Auto = option(
        "auto",
        "The rate that the trial found, which the run records. Give a number to skip the trial.",
        low=0,
        high=1000,
        advanced=True,
    )


class LayerRates(Options):
    """Each layer's multiple of the learning rate."""

    factors: dict[str, float] | Auto = option(
        "auto",
        "Layers, each with its multiple of train.lr. If several names match a layer, the last one "
        f"counts. 'auto' is 0.1 for all but the last layer. {LAYERS_HELP}",
        editor="layers",
        low=0,
        high=10**6,
    )


class Clipping(Options):
    """How the gradient is limited."""

    by: Literal["norm", "value"] = option(
        "norm",
        "'norm' scales the whole gradient down; 'value' limits each of its values separately.",
        label="Clip by",
    )
    limit: float = option(1.0, "The largest norm or value that is allowed.", low=1e-12, high=1e12)


class Ema(Options):
    """How slowly the moving average forgets."""

    decay: float = option(
        0.99,
        "How much of the average each step keeps. It spans about 1 / (1 - decay) steps.",
        low=0,
        high=0.999999,
    )


class BestWeights(Options):
    """Which validation score decides what is best."""

    metric: Literal["main", "loss"] = option(
        "main", "The score to follow: the task's main validation metric, or the validation loss."
    )


class EarlyStopping(BestWeights):
    """When a run counts as no longer improving."""

    patience: int = option(
        3, "The run ends after this many validations in a row without a gain.", low=1, high=10**6
    )
    min_gain: float = option(
        0.0, "The score must improve by more than this.", label="Least gain", low=0, high=1e9
    )


class Init(Options):
    """How the initial weights are drawn."""

    scheme: Literal[
        "kaiming_normal",
        "kaiming_uniform",
        "xavier_normal",
        "xavier_uniform",
        "orthogonal",
        "normal",
        "zeros",
    ] = option(
        "kaiming_normal",
        "How the weights of convolutions and linear layers are drawn. Biases start at 0.",
    )
    std: float = option(
        0.02, "The standard deviation of the weights.", low=0, high=1000, when=("scheme", "normal")
    )


class ClassWeights(Options):
    """How much each class counts in the loss."""

    weights: tuple[float, ...] | Literal["balanced"] = option(
        "balanced",
        "One weight for each class, in the order of the classes. 'balanced' makes each weight "
        "inversely proportional to the size of its class.",
        low=0,
        high=1e9,
    )


class LabelSmoothing(Options):
    """How much the labels are smoothed."""

    amount: float = option(
        0.1, "The fraction of each label that is spread over all classes.", low=1e-6, high=1
    )


class Mixup(Options):
    """How strongly samples are blended."""

    alpha: float = option(
        0.2,
        "The parameter of the beta distribution that picks the blend. Higher values blend more "
        "evenly.",
        low=1e-3,
        high=100,
    )


class Cutmix(Options):
    """How large the pasted rectangles are."""

    alpha: float = option(
        1.0,
        "The parameter of the beta distribution that picks the area. Higher values give larger "
        "rectangles.",
        low=1e-3,
        high=100,
    )


class Histograms(Options):
    """How often the layers are probed, and with how many samples."""

    every: int = _every(
        50,
        "The number of steps between two probes. While it is 50, a run of under 400 steps is "
        "probed more often, down to every 5 steps.",
    )
    samples: int = option(32, "How many samples of the batch each probe uses.", low=2, high=65_536)


class GradientHooks(Options):
    """How often gradients are recorded, and which layers' gradients are changed."""

    every: int = _every(10, "The number of steps between two records of the gradient norms.")
    scale: dict[str, float] = option(
        {},
        f"Layers, each with the factor that multiplies its gradient. {LAYERS_HELP}",
        low=-1e6,
        high=1e6,
        editor="layers",
    )
    clip: dict[str, float] = option(
        {},
        "Layers, each with the largest norm that its gradient may have.",
        editor="layers",
        low=1e-12,
        high=1e12,
    )


class PerSampleGradients(Options):
    """How often the samples' gradients are measured, and for how many samples."""

    every: int = _every(50, "The number of steps between two probes.")
    samples: int = option(16, "How many samples of the batch each probe uses.", low=1, high=4096)


class HostWaits(Options):
    """How often the forward pass is searched for lines that wait."""

    every: int = _every(200, "The number of steps between two probes.")


class Profiler(Options):
    """Which steps are traced."""

    start: int = option(3, "The first step to trace.", low=1, high=_MOST_STEPS)
    steps: int = option(2, "The number of steps to trace.", low=1, high=100)


class Tensorboard(Options):
    """Where the TensorBoard events are written."""

    folder: str = option(
        "auto",
        "The folder for the event files. 'auto' is RUN.tensorboard, next to the run file.",
        editor="folder",
    )


class Seeds(Options):
    """A seed for each random number generator."""

    python: int | Auto | Literal["fresh"] = _seed("Python's random module", "Python")
    numpy: int | Auto | Literal["fresh"] = _seed("NumPy's global generator", "NumPy")
    torch: int | Auto | Literal["fresh"] = _seed("torch, on the CPU and on every GPU", "torch")


class Deterministic(Options):
    """What happens at an operation that has no deterministic version."""

    warn_only: bool = option(
        False, "Warn and continue when an operation has no deterministic version."
    )

"""The published results that `trickbench reproduce` trains. Another one is one more entry."""

from dataclasses import dataclass

from pydantic import JsonValue


@dataclass(frozen=True)
class PublishedModel:
    """One figure of a publication, and the model that reached it."""

    name: str
    values: dict[str, JsonValue]
    """The experiment keys that set it apart from the publication's other models."""
    score: float
    parameters: int


@dataclass(frozen=True)
class PublishedFile:
    """A publication's data that does not come with Trickbench, so the user must fetch it."""

    title: str
    address: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Publication:
    """A table of published scores, with the settings that they were trained with."""

    name: str
    title: str
    citation: str
    metric: str
    """The metric of our runs that the published scores are compared with."""
    values: dict[str, JsonValue]
    """The experiment keys that all its models share. Any other key has its default."""
    models: tuple[PublishedModel, ...]
    differences: str
    """How our runs are known to differ from the authors'."""
    file: PublishedFile | None = None
    """The file that becomes `data.source`, if `values` names no source."""


_MNIST_1D = Publication(
    name="mnist1d",
    title="Four small classifiers on MNIST-1D",
    citation="Greydanus and Kobak, Scaling Down Deep Learning with MNIST-1D, arXiv:2011.14439",
    metric="test/accuracy",
    values={
        "data.source": "mnist1d",
        "data.validation": 0,
        "train.optimizer": "adam",
        "train.lr": 0.01,
        "train.weight_decay": 0,
        "train.batch_size": 100,
        "train.steps": 6000,
        "train.score_test": True,
    },
    models=(
        PublishedModel("logistic", {"model.source": "mnist1d-logistic"}, 0.32, 410),
        PublishedModel("mlp", {"model.source": "mnist1d-mlp"}, 0.68, 15_210),
        PublishedModel("cnn", {"model.source": "mnist1d-cnn"}, 0.94, 5_210),
        PublishedModel("gru", {"model.source": "mnist1d-gru"}, 0.91, 5_134),
    ),
    differences="We shuffle the samples in each epoch, where the authors' code keeps one order. "
    "Our score is that of the last step.",
)

_NANO_GPT = Publication(
    name="nano-gpt",
    title="nanoGPT's small model on the characters of Tiny Shakespeare",
    citation="Karpathy, the README of nanoGPT, github.com/karpathy/nanoGPT",
    metric="val/loss",
    values={
        "task": "language_model",
        "task_options.spot_checks": 0,
        "data.tokenizer": "characters",
        "data.context": 64,
        "data.validation": 0.1,
        "train.optimizer": "adamw",
        "train.lr": 0.001,
        "train.momentum": 0.9,
        "train.optimizer_options.beta2": 0.99,
        "train.weight_decay": 0.1,
        "train.batch_size": 12,
        "train.steps": 2000,
        "train.validate_every": 0,
        "tricks.schedule": {"kind": "cosine", "warmup": 0.05, "final": 0.1},
        "tricks.clipping": {"by": "norm", "limit": 1.0},
        "tricks.no_decay": True,
        "tricks.set_to_none": True,
        "tricks.fused_optimizer": True,
    },
    models=(
        PublishedModel(
            "gpt",
            {
                "model.source": "nano-gpt",
                "model.nodes.positions.kind": "learned",
                "model.nodes.*norm.op": "layer_norm",
                "model.nodes.*norm.bias": False,
                "model.nodes.blocks.mlp.gated": False,
            },
            1.88,
            804_096,
        ),
    ),
    differences="Our loss is over all of the held-out text, where nanoGPT's is over 20 random "
    "batches of it. We go through the text in shuffled epochs, where nanoGPT draws each window at "
    "random. Our vocabulary has one more token, for unknown characters, which adds 128 weights.",
    file=PublishedFile(
        "Tiny Shakespeare",
        "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt",
        "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
    ),
)

PUBLICATIONS = {publication.name: publication for publication in (_MNIST_1D, _NANO_GPT)}
DEFAULT_PUBLICATION = _MNIST_1D.name

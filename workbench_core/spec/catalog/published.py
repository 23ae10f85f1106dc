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

PUBLICATIONS = {publication.name: publication for publication in (_MNIST_1D,)}
DEFAULT_PUBLICATION = _MNIST_1D.name

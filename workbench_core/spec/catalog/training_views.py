"""The lessons' views of how training proceeds, and their options. Most train an arm again."""

from typing import Literal

from workbench_core.spec.catalog.options import Options, option
from workbench_core.spec.catalog.registry import Entry

_PACKAGE = "workbench_core.lessons.views"
_MOST_STEPS = 10**6


class WeightSteps(Options):
    steps: int = option(50, "How many of the first steps are measured.", low=1, high=10_000)


class Landings(Options):
    arm: Literal["a", "b"] = option("a", "The arm whose steps are tried at every rate.")
    step: int = option(100, "The last of the ten steps that are tried.", low=1, high=_MOST_STEPS)


class Settling(Options):
    steps: int = option(60, "How many of the last steps are measured.", low=2, high=10_000)


class Spectrum(Options):
    layer: str = option("", "The layer to show. By default it is the one with the most weights.")
    step: int = option(20, "The step whose update is shown.", low=1, high=_MOST_STEPS)


class BatchGradients(Options):
    steps: int = option(16, "How many steps' batches are drawn.", low=1, high=100)


class Seeds(Options):
    count: int = option(10, "How many seeds each arm is trained on.", low=2, high=100)


TRAINING_VIEWS = (
    Entry(
        "line_fit",
        "The line, the points and the loss's contours of the demonstration 'sgd_step'",
        f"{_PACKAGE}.line_fit:LineFit",
    ),
    Entry(
        "used_gradients",
        "The length of the gradient that each step uses, and its angle to the batch's own",
        f"{_PACKAGE}.used_gradients:UsedGradients",
    ),
    Entry(
        "weight_steps",
        "How far each weight moves, against the size of its gradient",
        f"{_PACKAGE}.weight_steps:WeightSteps",
        WeightSteps,
    ),
    Entry(
        "first_layer",
        "The weights of the first layer, laid over the image that they read",
        f"{_PACKAGE}.first_layer:FirstLayer",
    ),
    Entry(
        "landings",
        "The loss along a step's direction, and where each arm's learning rate lands",
        f"{_PACKAGE}.landings:Landings",
        Landings,
    ),
    Entry(
        "settling",
        "The learning rate, and the loss on fixed samples in the last steps",
        f"{_PACKAGE}.settling:Settling",
        Settling,
    ),
    Entry(
        "batch_gradients",
        "The gradients of single batches, beside the gradient over all the data",
        f"{_PACKAGE}.batch_gradients:BatchGradients",
        BatchGradients,
    ),
    Entry(
        "parting",
        "Each arm's first samples, and the distance between the arms' weights over time",
        f"{_PACKAGE}.parting:Parting",
    ),
    Entry(
        "singular_values",
        "The singular values of one update of one layer",
        f"{_PACKAGE}.singular_values:SingularValues",
        Spectrum,
    ),
    Entry(
        "seeds",
        "The final scores of several seeds of each arm",
        f"{_PACKAGE}.seeds:Seeds",
        Seeds,
    ),
)

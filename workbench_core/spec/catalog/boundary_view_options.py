"""The options of the lesson views that draw a decision boundary."""

from typing import Literal

from workbench_core.spec.catalog.options import Options, option


class BoundaryOptions(Options):
    """What is drawn besides the two boundaries."""

    below: Literal["accuracy", "loss", "weights", "scores", "nothing"] = option(
        "accuracy",
        "What stands below each boundary: the training and validation accuracy or loss; the size "
        "of the weights, which needs the histograms trick; or the validation and test scores.",
    )

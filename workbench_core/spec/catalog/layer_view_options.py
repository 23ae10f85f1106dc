"""The options of the lesson views that go through a network layer by layer."""

from typing import Literal

from workbench_core.spec.catalog.options import Options, option


class AtMoment(Options):
    """When the layers are looked at."""

    at: Literal["start", "end"] = option(
        "start", "Whether to show the first step, or the latest step that was probed."
    )


class GuessedText(Options):
    """What a language model is given to continue."""

    text: str = option("", "A short text. The model has to guess its last token from the others.")

"""What a lesson asks about a language model's guess at one token."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import Model, Request


class NextToken(Model):
    """A model's guess at the last token of a text, from the tokens before it."""

    tokens: list[str]
    """Those that the model was given."""
    attention: list[list[float]] | None
    """For each head of the last layer of attention, the weight that the last token gives to each.

    It is None for a model without attention.
    """
    answer: str
    """The token that really came next."""
    answer_probability: float
    likeliest: list[tuple[str, float]]
    """The model's best guesses, each with its probability."""


@dataclass(frozen=True)
class NextTokenRequest(Request[NextToken | None]):
    """The reply is None if the run did not finish. Only a language model can answer."""

    run: Path
    text: str

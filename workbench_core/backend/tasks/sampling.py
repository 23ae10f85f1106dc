"""Draws a text from a language model, token by token."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor


class TextReader:
    """Gives a model's logits for the next token of a text that grows by one token at a time.

    A model with a method `logits_with_cache(ids, cache)` need not read the earlier tokens again.
    That method returns the logits and the cache for its next call, or None if it keeps none.
    """

    def __init__(
        self, model: Callable[[Tensor], Tensor], context: int, device: torch.device
    ) -> None:
        self._model = model
        self._context = context
        self._device = device
        self._cache: object = None

    def next_logits(self, ids: list[int]) -> Tensor:
        if len(ids) > self._context:  # The window has moved, so every token has a new position.
            self._cache = None
        unread = ids[-self._context :] if self._cache is None else ids[-1:]
        inputs = torch.tensor([unread], device=self._device)
        if hasattr(self._model, "logits_with_cache"):
            logits, self._cache = self._model.logits_with_cache(inputs, self._cache)
        else:
            logits = self._model(inputs)
        return logits[0, -1].float().cpu()


def draw_token(logits: Tensor, temperature: float, top_k: int, generator: torch.Generator) -> int:
    """Draws from the `top_k` likeliest tokens, or with 0 from all. The logits are on the CPU."""
    if temperature == 0:
        return int(logits.argmax())
    best, ids = logits.double().topk(min(top_k or len(logits), len(logits)))
    # With the largest logit at 0, no temperature is so low that the quotient overflows.
    probabilities = ((best - best[0]) / temperature).softmax(dim=0)
    return int(ids[torch.multinomial(probabilities, 1, generator=generator)])


def draw_tokens(
    next_logits: Callable[[list[int]], Tensor],
    prompt: Sequence[int],
    temperature: float,
    top_k: int,
    seed: int,
) -> Iterator[int]:
    """Continues the prompt for as long as the logits are numbers. It has a generator of its own."""
    generator = torch.Generator().manual_seed(seed)
    ids = list(prompt)
    while True:
        logits = next_logits(ids)
        if not logits.max().isfinite():  # Minus infinity elsewhere only rules a token out.
            return
        ids.append(draw_token(logits, temperature, top_k, generator))
        yield ids[-1]

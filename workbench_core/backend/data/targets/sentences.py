"""A translation for each sentence, as token ids."""

import hashlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import Moves, Targets
from workbench_core.backend.data.tokens import PADDING, Vocabulary


def trimmed(ids: Tensor) -> Tensor:
    """Without the padding that every sentence of the batch has."""
    return ids[:, : int((ids != PADDING).sum(dim=1).max())].long()


def padded(sentences: list[list[int]]) -> np.ndarray:
    ids = np.full((len(sentences), max(map(len, sentences))), PADDING, np.int32)
    for row, sentence in zip(ids, sentences, strict=True):
        row[: len(sentence)] = sentence
    return ids


class Sentences(Targets):
    script_setup = 'self.translations = torch.from_numpy(arrays["translations"]).to(device)'
    script_batch = "inputs, targets = trimmed(inputs), trimmed(self.translations[samples])"

    def __init__(
        self, texts: list[str], ids: np.ndarray, source: Vocabulary, target: Vocabulary
    ) -> None:
        self.texts, self._ids = texts, ids
        self._vocabularies = {"source_tokens": source.tokens, "target_tokens": target.tokens}
        self.digest = hashlib.sha256(repr((texts, self._vocabularies)).encode()).digest()

    def settle(self, train: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
        return {**self._vocabularies, "longest": self._ids.shape[1]}

    def batch(self, inputs: Tensor, samples: np.ndarray, moves: Moves) -> Batch:
        return {"inputs": trimmed(inputs), "targets": trimmed(torch.from_numpy(self._ids[samples]))}

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"translations": self._ids}

"""A translation for each sentence, as token ids."""

import hashlib

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.tokens import PADDING, Vocabulary
from workbench_core.backend.data.views import TargetView
from workbench_core.spec.catalog.snippets import Snippet


def trimmed(ids: Tensor) -> Tensor:
    """Removes the columns of padding that every sentence of the batch has."""
    longest = int((ids != PADDING).sum(dim=1).max())
    return ids[:, :longest].long()


def padded(sentences: list[list[int]]) -> np.ndarray:
    """A row of ids for each sentence, padded to the length of the longest."""
    ids = np.full((len(sentences), max(map(len, sentences))), PADDING, np.int32)
    for row, sentence in zip(ids, sentences, strict=True):
        row[: len(sentence)] = sentence
    return ids


class Sentences(Targets):
    """The targets of translation. `texts` has them as text, to score translations against."""

    script_setup = Snippet(
        'self.translations = torch.from_numpy(arrays["translations"]).to(device)'
    )
    script_batch = Snippet(
        "inputs, targets = trimmed(inputs), trimmed(self.translations[samples])", helpers=(trimmed,)
    )

    def __init__(
        self,
        texts: list[str],
        source_ids: np.ndarray,
        ids: np.ndarray,
        source: Vocabulary,
        target: Vocabulary,
    ) -> None:
        vocabularies = {"source_tokens": source.tokens, "target_tokens": target.tokens}
        digest = hashlib.sha256(repr((texts, vocabularies)).encode()).digest()
        super().__init__(len(texts), digest=digest)
        self.texts = texts
        self._source_lengths = np.count_nonzero(source_ids != PADDING, axis=1)
        self._ids = ids
        self._vocabulary = target

    def prepare(self, train: np.ndarray, shape: tuple[int, ...]) -> Details:
        return {"target_tokens": list(self._vocabulary.tokens), "longest": self._ids.shape[1]}

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        # The inputs may be on a GPU, and finding their length there would wait for it.
        longest = int(self._source_lengths[samples].max())
        return inputs[:, :longest].long(), trimmed(torch.from_numpy(self._ids[samples]))

    def view(self, index: int) -> TargetView:
        return TargetView(caption=self.texts[index])

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"translations": self._ids}

"""The token that follows each token of a window."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.splits import SPLITS
from workbench_core.backend.data.targets.base import IGNORED, Targets
from workbench_core.backend.data.text.overlap import find_overlap
from workbench_core.backend.data.text.tokenizers import Tokenizer
from workbench_core.backend.data.text.window_store import WindowStore
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet

_NOTABLE_OVERLAP = 0.01
"""The audit warns once this share of a held-out split is in the training text too."""


class NextTokens(Targets):
    """The targets of a language model. Those of a short window's padding are `IGNORED`."""

    script_setup = Snippet('self.tokens, self.windows = arrays["tokens"], arrays["windows"]')
    script_batch = Snippet(f"targets = ids[:, 1:].masked_fill(ids[:, 1:] < 0, {IGNORED})")

    def __init__(
        self, store: WindowStore, tokenizer: Tokenizer, after_cut: np.ndarray, test: np.ndarray
    ) -> None:
        """`after_cut` has the windows that `data.validation` asks for, and `test` that split's."""
        super().__init__(len(store))
        self.windows = store.windows
        self._store = store
        self._tokenizer = tokenizer
        self._after_cut = after_cut
        self._test = test
        self._epoch = 0

    def join(self, parts: Sequence[Targets]) -> Targets:
        raise InputError("A language model reads one source. Put the texts in one folder.")

    def hold_out(self, samples: np.ndarray, share: float, seed: int) -> np.ndarray:
        """The end of the text. Windows picked at random would each lie amid training text."""
        return self._after_cut

    def folds(self, samples: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
        return np.array_split(samples, count)

    def split_warnings(self, split: str, samples: np.ndarray) -> Iterator[str]:
        if split == "train" and len(samples) == 1:
            yield "The training text fills only one window. Add text, or lower data.context."

    def in_epoch(self, epoch: int) -> Self:
        moved = copy(self)
        moved._epoch = epoch
        return moved

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        following = self.windows.cut(samples, self._epoch)[:, 1:].astype(np.int64)
        following[following < 0] = IGNORED
        return inputs, torch.from_numpy(following)

    def notes(self) -> Iterator[str]:
        counts = {name: sum(map(len, self._ranges(name))) for name in SPLITS}
        listed = ", ".join(f"{count:,} in {name}" for name, count in counts.items() if count)
        yield f"Tokens: {listed}. A sample is a window of {self.windows.context:,} of them."

    def audit_warnings(self, train_counts: list[int]) -> Iterator[str]:
        ids = self.windows.tokens.ids
        # Either is a few lines of text, which seldom repeat by chance.
        length = 128 if self._tokenizer.name in ("characters", "bytes") else 32
        for split in ("val", "test"):
            found = find_overlap(ids, self._ranges("train"), self._ranges(split), length)
            if found is None or found.share < _NOTABLE_OVERLAP:
                continue
            example = self._tokenizer.decode(ids[found.first : found.first + length].tolist())
            yield (
                f"{found.share:.0%} of the {split} text is in the training text too, in passages "
                f"of {length} tokens or more, which flatters its loss. The first is at "
                f"{self._store.place_of(found.first)}: {example[:60]!r}. Remove the copies."
            )

    def _ranges(self, split: str) -> list[range]:
        """The positions of a split's tokens."""
        windows = self.windows
        is_test = np.isin(windows.held_out, self._test)
        samples = windows.train, windows.held_out[~is_test], windows.held_out[is_test]
        runs = windows.runs(samples[SPLITS.index(split)])
        return [range(windows.starts[first], windows.stops[last]) for first, last in runs]

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"tokens": self.windows.tokens.ids, "windows": self.windows.rows}

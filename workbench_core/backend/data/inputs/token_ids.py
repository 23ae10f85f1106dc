"""Sentences, as token ids, as a model's input."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from workbench_core.backend.data.formats.sentence_columns import find_sentences
from workbench_core.backend.data.formats.sentence_lines import read_lines
from workbench_core.backend.data.inputs.base import Details, Inputs, NewSample, SavedInputs, Sized
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.tokens import PADDING, Vocabulary, tokenise
from workbench_core.backend.data.views import InputView
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.samples import Cell


@dataclass(frozen=True, kw_only=True)
class TokenIds(Inputs):
    """Rows of token ids, padded to one length. Ids are never scaled."""

    vocabulary: Vocabulary

    @property
    def noun(self) -> str:
        return "sentences"

    def details(self) -> Details:
        return {"source_tokens": list(self.vocabulary.tokens)}

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        tokens = saved.details.get("source_tokens")
        if not isinstance(tokens, list):
            return None
        return cls(shape=saved.shape, vocabulary=Vocabulary([str(token) for token in tokens]))

    def view(self, sample: np.ndarray) -> InputView:
        text = self.vocabulary.text(sample.astype(np.int64).tolist())
        return InputView(cells=[Cell(name="Sentence", text=text)])

    def find_new(
        self, path: Path, options: DataOptions, problems: list[SampleProblem], progress: Progress
    ) -> list[NewSample]:
        """Reads one sentence from each line, or from the column that seems to hold them."""
        try:
            lines = read_lines(path, options, progress, is_new=True)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Name a text file.") from None
        return [
            NewSample(f"{path}, line {line}", partial(self._encode, text, options.max_tokens))
            for line, text in find_sentences(path, lines, options).items()
        ]

    def _encode(self, text: str, max_tokens: int) -> Sized:
        tokens = tokenise(text)
        if not 1 <= len(tokens) <= max_tokens:
            raise BadSample(f"a sentence must have 1 to {max_tokens} tokens")
        ids = self.vocabulary.encode(tokens)
        return np.pad(ids, (0, max_tokens - len(tokens)), constant_values=PADDING), ()

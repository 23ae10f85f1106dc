"""Sentences, as token ids, as a model's input."""

from collections.abc import Iterable, Mapping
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
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.samples import Cell

_MOST_NAMED_WORDS = 12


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
        sentences = find_sentences(path, lines, options)
        named = {f"{path}, line {line}": text for line, text in sentences.items()}
        return self.samples_of_text(named, options)

    def samples_of_text(self, texts: Mapping[str, str], options: DataOptions) -> list[NewSample]:
        samples = [
            NewSample(
                name, partial(self._encode, text, options.max_tokens), text=" ".join(text.split())
            )
            for name, text in texts.items()
        ]
        if warning := self._describe_missing(texts.values()):
            samples[0] = samples[0]._replace(warnings=(warning,))
        return samples

    def _describe_missing(self, texts: Iterable[str]) -> str:
        """Says which words of the texts the vocabulary lacks. It is empty if it has them all."""
        tokens = {token: None for text in texts for token in tokenise(text)}
        missing = self.vocabulary.missing(tokens)
        if not missing:
            return ""
        named = list_names(map(self._name_missing, missing), _MOST_NAMED_WORDS)
        warning = (
            f"The vocabulary lacks {named}. The model knows only the words of its training "
            "sentences, and sees any other as a blank."
        )
        if 2 * len(missing) > len(tokens):
            words = [each.strip() for each in self.vocabulary.tokens if each.strip().isalpha()]
            commonest = list(dict.fromkeys(words))[:_MOST_NAMED_WORDS]
            if commonest:
                warning += f" Its commonest words are: {', '.join(commonest)}."
        return warning

    def _name_missing(self, token: str) -> str:
        word = token.strip()
        known = self.vocabulary.other_spelling(token)
        if known is None:
            return f"'{word}'"
        if known.strip() != word:
            return f"'{word}' (it has '{known.strip()}')"
        if known.startswith(" "):
            return f"'{word}' without a space before it"
        return f"'{word}' with a space before it"

    def _encode(self, text: str, max_tokens: int) -> Sized:
        tokens = tokenise(text)
        if not 1 <= len(tokens) <= max_tokens:
            raise BadSample(f"a sentence must have 1 to {max_tokens} tokens")
        ids = self.vocabulary.encode(tokens)
        return np.pad(ids, (0, max_tokens - len(tokens)), constant_values=PADDING), ()

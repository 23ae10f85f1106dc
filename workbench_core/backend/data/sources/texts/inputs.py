"""Texts, as token ids, as the input of a classifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.inputs.base import Details, Inputs, NewSample, SavedInputs, Sized
from workbench_core.backend.data.lengths import unpadded_lengths
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.scaling import Scaling
from workbench_core.backend.data.sources.texts.found import EMPTY, tidied
from workbench_core.backend.data.sources.texts.new_texts import NewText, TrainedOn, find_new_texts
from workbench_core.backend.data.sources.texts.token_rows import TokenRows
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.text.tokenizers import Tokenizer, restore_tokenizer
from workbench_core.backend.data.views import InputView
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.samples import Cell

_TRAINED_ON = "texts_from"
_MOST_NAMED_WORDS = 12
_TEXTS_SEARCHED_FOR_MISSING = 200
_SCRIPT_BATCH = """\
longest = self.lengths[samples].max()
inputs = torch.from_numpy(self.samples[samples, :longest]).long().to(self.device)"""


@dataclass(frozen=True, kw_only=True)
class Texts(Inputs):
    """Rows of ids, padded on the right to `context`. A batch is as long as its longest text."""

    tokenizer: Tokenizer
    trained_on: TrainedOn

    options_used = ("tokenizer", "context", "group_by_length")
    stored_dtype = torch.int32
    can_be_blended = False

    @property
    def noun(self) -> str:
        return "texts"

    @property
    def context(self) -> int:
        """The most tokens of a text, with any special ones."""
        return self.shape[0]

    @property
    def padding_id(self) -> int:
        assert self.tokenizer.padding_id is not None
        return self.tokenizer.padding_id

    @property
    def batch_dtype(self) -> torch.dtype:
        return torch.int64

    @property
    def digest(self) -> bytes:
        return self.tokenizer.digest

    def details(self) -> Details:
        trained_on: JsonValue = dict(self.trained_on._asdict())
        return self.tokenizer.details() | {"context": self.context, _TRAINED_ON: trained_on}

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        found = saved.details.get(_TRAINED_ON)
        if not isinstance(found, dict):
            return None
        trained_on = TrainedOn(bool(found.get("files")), str(found.get("column", "")))
        tokenizer = restore_tokenizer(saved.details)
        return cls(shape=saved.shape, tokenizer=tokenizer, trained_on=trained_on)

    def view(self, sample: np.ndarray) -> InputView:
        ids = sample[: unpadded_lengths(sample[None], self.padding_id)[0]].tolist()
        ids = ids[len(self.tokenizer.prefix_ids) : len(ids) - len(self.tokenizer.suffix_ids)]
        return InputView(cells=[Cell(name="Text", text=self.tokenizer.decode(ids))])

    def find_new(
        self, path: Path, options: DataOptions, problems: list[SampleProblem], progress: Progress
    ) -> list[NewSample]:
        found = find_new_texts(path, self.trained_on, options, problems, progress)
        return self._samples_of(found)

    def samples_of_text(self, texts: Mapping[str, str], options: DataOptions) -> list[NewSample]:
        return self._samples_of([NewText(name, tidied(text)) for name, text in texts.items()])

    def new_samples_in(self, store: Store, options: DataOptions) -> list[NewSample]:
        raise InputError("The model takes texts. Give it strings, text files or a table.")

    def _samples_of(self, found: Sequence[NewText]) -> list[NewSample]:
        if not found:
            return []
        texts = [each.text for each in found]
        rows = TokenRows(texts, [each.name for each in found], self.tokenizer, self.context)

        def read(index: int) -> Sized:
            if not texts[index]:
                raise BadSample(EMPTY)
            return rows.read(index, 0), ()

        samples = [
            NewSample(each.name, partial(read, index), each.id, text=each.text)
            for index, each in enumerate(found)
        ]
        warnings = (*rows.truncation_warnings(), *self._missing_warnings(texts))
        samples[0] = samples[0]._replace(warnings=warnings)
        return samples

    def _missing_warnings(self, texts: list[str]) -> Iterator[str]:
        searched = texts[:_TEXTS_SEARCHED_FOR_MISSING]
        missing = {each.strip(): None for text in searched for each in self.tokenizer.missing(text)}
        missing.pop("", None)
        if missing:
            named = list_names((f"'{each}'" for each in missing), _MOST_NAMED_WORDS)
            yield f"The vocabulary lacks {named}. The model sees each as the same unknown token."

    def to_tensor(self, samples: np.ndarray, scaling: Scaling | None) -> Tensor:
        longest = unpadded_lengths(samples, self.padding_id).max(initial=1)
        return torch.from_numpy(samples[:, :longest]).long()

    def describe(self) -> dict[str, JsonValue]:
        return {
            "dtype": "int64",
            "tokenizer": self.tokenizer.name,
            "prefix_ids": list(self.tokenizer.prefix_ids),
            "suffix_ids": list(self.tokenizer.suffix_ids),
            "context": self.context,
            "padding_id": self.padding_id,
        }

    def script_setup(self) -> Snippet:
        return Snippet(
            "self.lengths = unpadded_lengths(self.samples, PADDING_ID)",
            helpers=(unpadded_lengths,),
            constants={"PADDING_ID": self.padding_id},
        )

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        return Snippet(_SCRIPT_BATCH)

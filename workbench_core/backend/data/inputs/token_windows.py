"""Windows of a corpus's tokens, as a language model's input."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from workbench_core.backend.data.augment_plan import AugmentPlan
from workbench_core.backend.data.inputs.base import Details, Inputs, SavedInputs
from workbench_core.backend.data.scaling import Scaling
from workbench_core.backend.data.stores import Store
from workbench_core.backend.data.text.base import TOKENIZER
from workbench_core.backend.data.text.tokenizers import Tokenizer, restore_tokenizer
from workbench_core.backend.data.text.window_store import WindowStore
from workbench_core.backend.data.text.windows import cut_windows
from workbench_core.backend.data.views import InputView
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.samples import Cell


@dataclass(frozen=True, kw_only=True)
class TokenWindows(Inputs):
    """Rows of `data.context` ids, which reach the model as int64."""

    tokenizer: Tokenizer

    stored_dtype = torch.int32
    can_be_blended = False

    @property
    def noun(self) -> str:
        return "windows of text"

    @property
    def batch_dtype(self) -> torch.dtype:
        return torch.int64

    def fitted(
        self, store: Store, train: np.ndarray, held_out: np.ndarray, options: DataOptions
    ) -> Self:
        assert isinstance(store, WindowStore)
        store.windows.free_to_move(train, held_out)
        return self

    @property
    def digest(self) -> bytes:
        return self.tokenizer.digest

    def details(self) -> Details:
        return self.tokenizer.details() | {"context": self.shape[0]}

    @classmethod
    def restore(cls, saved: SavedInputs) -> Self | None:
        if TOKENIZER not in saved.details:
            return None
        return cls(shape=saved.shape, tokenizer=restore_tokenizer(saved.details))

    def view(self, sample: np.ndarray) -> InputView:
        return InputView(cells=self.cells(sample.tolist()))

    def cells(self, ids: list[int]) -> list[Cell]:
        """A window's text, and the same with a bar between its tokens."""
        # A window may begin or end within a character.
        text = self.tokenizer.decode(ids).strip("\N{REPLACEMENT CHARACTER}")
        tokens = "|".join(map(self.tokenizer.token_text, ids))
        return [
            Cell(name="Text", text=text.replace("\n", "↵")),
            Cell(name="Tokens", text=tokens.replace("\n", "↵")),
        ]

    def to_tensor(self, samples: np.ndarray, scaling: Scaling | None) -> Tensor:
        return torch.from_numpy(samples).long()

    def describe(self) -> dict[str, JsonValue]:
        return {"dtype": "int64", **self.details()}

    def script_batch(self, plan: AugmentPlan, scaling: Scaling | None, from_files: bool) -> Snippet:
        """It leaves `ids` for the lines of the targets, whose setup has loaded the tokens."""
        return Snippet(
            "windows = self.windows[samples]\n"
            f"ids = cut_windows(self.tokens, windows, {self.shape[0]}, epoch or 0)\n"
            "ids = torch.from_numpy(ids).long().to(self.device)\n"
            "inputs = ids[:, :-1].clamp(min=0)",
            helpers=(cut_windows,),
        )

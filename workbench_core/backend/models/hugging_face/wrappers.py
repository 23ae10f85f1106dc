"""Makes a model of transformers take one tensor and return one, as the tasks require.

Exported scripts hold copies of these classes.
"""

from typing import Any

import torch
from torch import Tensor, nn


class HuggingFaceModel(nn.Module):
    """Holds a model of transformers as `model`."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model


class LanguageModel(HuggingFaceModel):
    """From batch x length ids to batch x length x vocabulary logits.

    Padding is on the right, where no real token can see it, so there is no mask.
    """

    def forward(self, ids: Tensor) -> Tensor:
        return self.model(input_ids=ids.long(), use_cache=False, return_dict=True).logits

    def logits_with_cache(self, ids: Tensor, cache: object) -> tuple[Tensor, object]:
        """The logits of ids that follow those whose keys and values `cache` holds, and its next."""
        if not type(self.model).__module__.startswith("transformers."):
            return self(ids), None  # A model's own code may expect another release's cache.
        # Some models return no `cache`, and nor do the early releases of transformers 5.
        earlier = {} if cache is None else {"cache": cache}
        output = self.model(input_ids=ids, use_cache=True, return_dict=True, **earlier)
        return output.logits, output.get("cache")

    def attention_weights(self, ids: Tensor) -> list[Tensor]:
        """For each layer of attention, its weights as batch x heads x length x length."""
        usual = self.model.config._attn_implementation
        self.model.config._attn_implementation = "eager"  # Fused kernels never form the weights.
        try:
            output = self.model(
                input_ids=ids, use_cache=False, output_attentions=True, return_dict=True
            )
        finally:
            self.model.config._attn_implementation = usual
        return [each for each in getattr(output, "attentions", None) or () if each is not None]


class TextClassifier(HuggingFaceModel):
    """From batch x length ids, padded on the right, to batch x classes logits."""

    def __init__(self, model: nn.Module, padding_id: int) -> None:
        super().__init__(model)
        self.padding_id = padding_id

    def forward(self, ids: Tensor) -> Tensor:
        # The end token may stand in for padding, and then it may also occur inside a text.
        tokens_to_come = (ids != self.padding_id).flip(1).cumsum(1).flip(1)
        is_first = torch.arange(ids.shape[1], device=ids.device) == 0
        mask = ((tokens_to_come > 0) | is_first).long()
        return self.model(input_ids=ids.long(), attention_mask=mask, return_dict=True).logits


class ImageClassifier(HuggingFaceModel):
    """From batch x channels x height x width images to batch x classes logits."""

    def forward(self, images: Tensor) -> Tensor:
        return self.model(pixel_values=images, return_dict=True).logits

"""Refuses a context or a tokenizer with which a model would misread the text."""

from typing import Any

from torch import nn

from workbench_core.backend.data.text import hugging_face
from workbench_core.backend.data.text.tokenizers import restore_tokenizer
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError


def check_context(model: Any, request: ModelRequest) -> None:
    limit = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    if not isinstance(limit, int) or limit <= 0:
        return
    for path, layer in model.named_modules():
        is_positions = path.endswith("position_embeddings") and isinstance(layer, nn.Embedding)
        if is_positions and layer.padding_idx is not None:  # RoBERTa counts from after it.
            limit -= layer.padding_idx + 1
    context = request.task.details["context"]
    if context > limit:
        raise InputError(
            f"{request.source} reads at most {limit:,} tokens at once, and data.context is "
            f"{context:,}. Set it to {limit} or less.",
            "data.context",
        )


def check_vocabulary_size(config: Any, request: ModelRequest) -> None:
    rows = getattr(config.get_text_config(), "vocab_size", None)
    size = request.task.details["vocabulary_size"]
    if rows is not None and size > rows:
        raise InputError(
            f"The tokenizer has {size:,} tokens, and {request.source} knows only {rows:,}. Set "
            "data.tokenizer to auto, or to the one that the model was trained with.",
            "data.tokenizer",
        )


def check_tokenizer(built: BuiltModel, request: ModelRequest) -> None:
    """Pretrained weights mean nothing unless each id stands for the token that it did for them."""
    used = restore_tokenizer(request.task.details)
    try:
        own = hugging_face.load(request.source)
    except InputError:
        built.warnings.append(
            f"{request.source} comes with no tokenizer, so nothing shows that data.tokenizer is "
            "the one that it was trained with."
        )
        return
    if used.digest == own.digest:
        return
    if used.size < own.size or any(
        used.token_text(i) != own.token_text(i) for i in range(own.size)
    ):
        raise InputError(
            f"data.tokenizer gives other ids than {request.source} was trained with. Set it to "
            f"auto, or set {request.key('pretrained')} to false to train from random weights.",
            "data.tokenizer",
        )

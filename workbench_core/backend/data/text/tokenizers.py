"""Makes the tokenizer that `data.tokenizer` names, and restores the one that a run stored."""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench_core.backend.data.text import hugging_face
from workbench_core.backend.data.text.base import TOKENIZER, Tokenizer
from workbench_core.backend.data.text.built_in import Bytes, Characters, Listed, Words
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.data_options import BUILT_IN_TOKENIZERS, DataOptions
from workbench_core.spec.experiment.files import is_run_file
from workbench_core.spec.protocol.plan import Plan
from workbench_core.store import hdf5

__all__ = ["Tokenizer", "is_learned", "restore_tokenizer", "tokenizer_for", "tokenizer_of_run"]

_KEY = "data.tokenizer"
_LEARNED: dict[str, type[Listed]] = {"characters": Characters, "words": Words}


def tokenizer_for(
    options: DataOptions, texts: Iterable[str] = (), classifying: bool = False
) -> Tokenizer:
    """The tokenizer that `data.tokenizer` names. Raises `InputError`.

    `texts` are read only if it learns its vocabulary from them. With `classifying`, it is sure to
    have a `padding_id`. `dataset_of` has already replaced `auto` if the model has a tokenizer.
    """
    name = options.tokenizer
    if name == "auto":
        name = "words" if classifying else "characters"
    if name in _LEARNED:
        return _LEARNED[name].learned(texts, options.vocabulary, classifying)
    if name == "bytes":
        return Bytes(classifying)
    tokenizer = _stored(options.stored_tokenizer) if options.stored_tokenizer else _named(name)
    if classifying and tokenizer.padding_id is None:
        raise InputError(
            f"The tokenizer of {name} has neither a padding token nor an end token, so texts "
            "cannot be filled up to one length. Choose another data.tokenizer.",
            _KEY,
        )
    return tokenizer


def is_learned(options: DataOptions) -> bool:
    """Whether the tokenizer's vocabulary comes from the data."""
    return options.tokenizer == "auto" or options.tokenizer in _LEARNED


def restore_tokenizer(details: Mapping[str, Any]) -> Tokenizer:
    """The tokenizer whose `details()` are among these. It needs no other file, and no network."""
    try:
        saved = details[TOKENIZER]
        if saved["kind"] == hugging_face.KIND:
            return hugging_face.HuggingFaceTokenizer.restore(saved)
        if saved["kind"] == "bytes":
            return Bytes(saved["classifying"])
        return _LEARNED[saved["kind"]](saved["tokens"], saved["classifying"])
    except (KeyError, TypeError, ValueError, zlib.error):
        raise InputError(
            "The run's tokenizer is damaged, or comes from a newer release. Use another copy of "
            "the run, or update Trickbench."
        ) from None


def tokenizer_of_run(path: Path) -> Tokenizer | None:
    """The tokenizer of the run at `path`, or None if it has none. Raises `InputError`."""
    with hdf5.reading(path) as file:
        plan = Plan.of({"plan": hdf5.read_fact(file, "plan").value})
    if TOKENIZER not in plan.details:
        return None
    tokenizer = restore_tokenizer(plan.details)
    tokenizer.options_used = ()  # Its vocabulary is settled.
    return tokenizer


def _stored(text: str) -> Tokenizer:
    try:
        tokenizer = restore_tokenizer({TOKENIZER: json.loads(text)})
    except ValueError:
        key = "data.stored_tokenizer"
        raise InputError(f"{key} is not a tokenizer that a run stored. Remove it.", key) from None
    tokenizer.options_used = ()  # Its vocabulary is settled.
    return tokenizer


def _named(name: str) -> Tokenizer:
    if name.startswith("hf:"):
        return hugging_face.load(name)
    path = Path(name)
    if not path.exists():
        raise InputError(
            f"data.tokenizer names {path}, which does not exist. "
            f"{suggest(path.name, BUILT_IN_TOKENIZERS)} Or name hf:NAME, a folder or a run.",
            _KEY,
        )
    if not (path.is_file() and is_run_file(path)):
        return hugging_face.load(name)
    tokenizer = tokenizer_of_run(path)
    if tokenizer is None:
        raise InputError(f"The run {path} has no tokenizer. Name one that read text.", _KEY)
    return tokenizer

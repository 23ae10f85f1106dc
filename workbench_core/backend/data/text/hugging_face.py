"""Hugging Face tokenizers. Only their data files are read, so no code of theirs ever runs."""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue

from workbench_core.backend.data.hub_errors import explain_hub_error
from workbench_core.backend.data.text.base import Tokenizer, byte_labels
from workbench_core.errors import InputError, first_line

KIND = "hugging_face"
_KEY = "data.tokenizer"
_DEFINITION = "tokenizer.json"
_SETTINGS = "tokenizer_config.json"
_OLDER_FILES = ("vocab.txt", "vocab.json", "tokenizer.model", "spiece.model", "spm.model")
_FILES = (_DEFINITION, _SETTINGS, "special_tokens_map.json", "config.json", "added_tokens.json")
_USUAL_NAMES = {
    "eos_token": ("<|endoftext|>", "</s>", "<eos>", "<|end_of_text|>"),
    "bos_token": (),
    "pad_token": ("[PAD]", "<pad>", "<|pad|>"),
    "unk_token": ("[UNK]", "<unk>"),
    "sep_token": ("[SEP]",),
    "cls_token": ("[CLS]",),
    "mask_token": ("[MASK]", "<mask>"),
}
"""The special token that has each role, if the tokenizer's files do not say."""
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


class HuggingFaceTokenizer(Tokenizer):
    """A tokenizer of the library `tokenizers`."""

    def __init__(self, name: str, definition: str, settings: Mapping[str, JsonValue]) -> None:
        """`definition` is the text of its tokenizer.json. `settings` names its special tokens."""
        _require("tokenizers")
        import tokenizers

        self.name = name
        self._definition = definition
        self._settings = dict(settings)
        try:
            self._inner = tokenizers.Tokenizer.from_str(definition)
        except Exception as error:  # The library raises nothing more specific.
            raise InputError(
                f"The tokenizer of {name} is damaged: {first_line(error)}. Copy or download it "
                "again.",
                _KEY,
            ) from None
        # A file may have been saved with these on, and would then cut every text short.
        self._inner.no_truncation()
        self._inner.no_padding()
        self.size = max(self._inner.get_vocab().values(), default=0) + 1
        self.end_id = self._id_of("eos_token", "sep_token")
        self.padding_id = self._id_of("pad_token", "eos_token", "sep_token")
        self.unknown_id = self._id_of("unk_token")
        if self.unknown_id == self.end_id:  # GPT-2 names one, but spells any text in bytes.
            self.unknown_id = None
        framed = self._inner.encode("a")
        plain = [place for place, added in enumerate(framed.special_tokens_mask) if not added]
        if plain:
            self.prefix_ids = tuple(framed.ids[: plain[0]])
            self.suffix_ids = tuple(framed.ids[plain[-1] + 1 :])

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        definition = zlib.decompress(base64.b64decode(saved["definition"])).decode()
        return cls(saved["name"], definition, saved["settings"])

    def _id_of(self, *roles: str) -> int | None:
        """The id of the token that has the first of these roles that any token has."""
        ids = (self._inner.token_to_id(str(self._settings.get(role, ""))) for role in roles)
        return next((each for each in ids if each is not None), None)

    def encode(self, text: str) -> list[int]:
        return list(self._inner.encode(_encodable(text), add_special_tokens=False).ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._inner.decode([int(each) for each in ids], skip_special_tokens=False))

    def token_text(self, token_id: int) -> str:
        token = self._inner.id_to_token(int(token_id))
        if token is None:  # A model may have more outputs than its tokenizer has tokens.
            return f"<{token_id}>"
        if byte := _BYTE_TOKEN.fullmatch(token):
            return byte_labels(bytes.fromhex(byte[1]))
        text = self.decode([token_id])
        if "\N{REPLACEMENT CHARACTER}" in text and _byte_alphabet().keys() >= set(token):
            return byte_labels(bytes(_byte_alphabet()[each] for each in token))
        # SentencePiece marks a space like this, and decoding drops the one that a text starts with.
        return token.replace("▁", " ") if token.startswith("▁") else text

    def missing(self, text: str) -> list[str]:
        found = self._inner.encode(_encodable(text), add_special_tokens=False)
        places = zip(found.ids, found.offsets, strict=True)
        pieces = (text[start:end] for each, (start, end) in places if each == self.unknown_id)
        return list(dict.fromkeys(pieces))

    def saved(self) -> dict[str, JsonValue]:
        return {
            "kind": KIND,
            "name": self.name,
            "definition": self._packed,
            "settings": self._settings,
        }

    @cached_property
    def _packed(self) -> str:
        return base64.b64encode(zlib.compress(self._definition.encode(), 3)).decode()

    @cached_property
    def digest(self) -> bytes:
        """It leaves out the name, which changes when a folder is moved."""
        return hashlib.sha256(f"{self.end_id} {self._definition}".encode()).digest()

    def save(self, folder: Path) -> None:
        """Writes the files that transformers' `AutoTokenizer.from_pretrained` reads."""
        settings = {"tokenizer_class": "PreTrainedTokenizerFast", **self._settings}
        (folder / _DEFINITION).write_text(self._definition, "utf-8")
        (folder / _SETTINGS).write_text(json.dumps(settings, indent=2), "utf-8")


def load(name: str) -> HuggingFaceTokenizer:
    """The tokenizer of `hf:NAME` or of a folder. The hub is asked only if it is not cached."""
    _require("tokenizers")
    place = name.removeprefix("hf:")
    is_local = place == name or Path(place).is_absolute()
    folder = Path(place) if is_local else _download(place)
    if folder.name == _DEFINITION:
        folder = folder.parent
    if not _has_tokenizer(folder):
        raise InputError(
            f"{name} has no tokenizer: there is no {_DEFINITION}. Set data.tokenizer to "
            "characters, bytes, words, hf:NAME, or a folder that save_pretrained has written.",
            _KEY,
        )
    files = [folder / each for each in (*_FILES, *_OLDER_FILES)]
    try:
        return _read(name, folder, tuple(f.stat().st_mtime_ns for f in files if f.exists()))
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"Cannot read the tokenizer of {name}: {first_line(error)}. Copy or download it again.",
            _KEY,
        ) from None


@lru_cache(maxsize=2)
def _read(name: str, folder: Path, changed_at: tuple[int, ...]) -> HuggingFaceTokenizer:
    """`changed_at` only keeps the cache from outliving the files."""
    if (folder / _DEFINITION).is_file():
        definition = (folder / _DEFINITION).read_text("utf-8-sig")
    else:
        definition = _converted(name, folder)
    return HuggingFaceTokenizer(name, definition, _settings_in(folder, definition))


def _has_tokenizer(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_DEFINITION, *_OLDER_FILES))


def _download(name: str) -> Path:
    """The folder in the hub's cache that holds the tokenizer's files."""
    import huggingface_hub

    repository, _, revision = name.partition("@")
    try:
        for file in (_DEFINITION, *_OLDER_FILES):
            cached = huggingface_hub.try_to_load_from_cache(
                repository, file, None, revision or None
            )
            if isinstance(cached, str):
                return Path(cached).parent
        wanted = [*_FILES, *_OLDER_FILES, "merges.txt"]
        folder = huggingface_hub.snapshot_download(
            repository, revision=revision or None, allow_patterns=wanted
        )
    except Exception as error:  # Each HTTP library that the hub has used raises its own.
        if explanation := explain_hub_error(error, repository):
            raise InputError(explanation, _KEY) from None
        raise InputError(
            f"Cannot download the tokenizer of hf:{name}: {first_line(error)}. Check the name and "
            "the network, or name a folder that holds it.",
            _KEY,
        ) from None
    return Path(str(folder))


def _converted(name: str, folder: Path) -> str:
    """The definition of a tokenizer that was saved in an older form, which transformers reads."""
    _require("transformers")
    from transformers import AutoTokenizer

    try:
        loaded: Any = AutoTokenizer.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True
        )
        return str(loaded.backend_tokenizer.to_str())
    except Exception as error:  # It depends on the tokenizer's class.
        raise InputError(
            f"The tokenizer of {name} has no {_DEFINITION}, and cannot be converted without "
            f"running its own code or another library: {first_line(error)}. Choose another.",
            _KEY,
        ) from None


def _settings_in(folder: Path, definition: str) -> dict[str, JsonValue]:
    """The special token that has each role, and the other settings that are safe to pass on."""
    stated = _table_in(folder / "special_tokens_map.json") | _table_in(folder / _SETTINGS)
    config = _table_in(folder / "config.json")
    added = {each["id"]: each["content"] for each in json.loads(definition).get("added_tokens", [])}
    kept = ("model_max_length", "chat_template")
    settings: dict[str, JsonValue] = {key: stated[key] for key in kept if key in stated}
    for role, usual in _USUAL_NAMES.items():
        token = stated.get(role)
        if isinstance(token, dict):
            token = token.get("content")
        if token is None:
            token = next((each for each in usual if each in added.values()), None)
        if token is None and isinstance(config.get(f"{role}_id"), int):
            token = added.get(config[f"{role}_id"])
        if isinstance(token, str):
            settings[role] = token
    return settings


def _table_in(file: Path) -> dict[str, JsonValue]:
    return dict(json.loads(file.read_text("utf-8-sig"))) if file.is_file() else {}


def _require(library: str) -> None:
    if find_spec(library) is None:
        raise InputError(
            f"{library} is not installed. Install Trickbench with its 'hf' extra.", _KEY
        )


def _encodable(text: str) -> str:
    """The library refuses a lone surrogate, which a command line may hold."""
    return text.encode("utf-8", "replace").decode()


@cache
def _byte_alphabet() -> dict[str, int]:
    """The byte that each character stands for in a byte-level vocabulary, such as GPT-2's."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    moved = {chr(256 + place): byte for place, byte in enumerate(others)}
    return {chr(byte): byte for byte in printable} | moved

"""Which way a paragraph reads."""

import unicodedata

_RIGHT_TO_LEFT_LANGUAGES = {"ar", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}


def is_right_to_left_language(tag: str) -> bool:
    return tag.lower().replace("_", "-").partition("-")[0] in _RIGHT_TO_LEFT_LANGUAGES


def reads_right_to_left(text: str, language: str = "") -> bool:
    """The first letter alone would not do: a Persian sentence may well begin with "SGD"."""
    kinds = [unicodedata.bidirectional(character) for character in text]
    letters = [kind != "L" for kind in kinds if kind in ("L", "R", "AL")]
    if is_right_to_left_language(language):
        return any(letters) or not letters
    return bool(letters) and (letters[0] or 2 * sum(letters) > len(letters))

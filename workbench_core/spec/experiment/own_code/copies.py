"""Writes the code that a run stores to the cache folder, from where it can be imported.

A copy mirrors the files' whole paths, so `/home/me/net.py` becomes `COPY/home/me/net.py`.
"""

import hashlib
import io
import json
import os
import re
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.locations import user_folder

_COPIES = "stored-code"


def text_of(source: bytes) -> str:
    """A Python file's text, from which `bytes_of` gives the same bytes again."""
    return source.decode(_encoding(source), "replace")


def bytes_of(text: str) -> bytes:
    return text.encode(_encoding(text.encode(errors="replace")), "replace")


def _encoding(source: bytes) -> str:
    """The encoding that the file declares. A byte order mark stays part of the text."""
    with suppress(SyntaxError, LookupError):
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
        "".encode(encoding)  # This refuses codecs that are not for text, such as zip.
        return encoding.removesuffix("-sig")
    return "utf-8"


def write_copy(texts: Mapping[str, str]) -> dict[str, str]:
    """Writes the files, and returns the new path of each. It runs none of them."""
    name = hashlib.sha256(json.dumps(sorted(texts.items())).encode()).hexdigest()[:16]
    copy = user_folder("cache") / _COPIES / name
    places = {file: copy.joinpath(*_safe_parts(file)) for file in texts}
    for file, place in places.items():
        source = bytes_of(texts[file])
        try:
            if not place.is_file() or place.read_bytes() != source:
                place.parent.mkdir(parents=True, exist_ok=True)
                temporary = place.with_name(f".{os.getpid()}.tmp")  # Ranks write at the same time.
                temporary.write_bytes(source)
                temporary.replace(place)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot write the run's stored code to {copy}: {error}.") from None
    return {file: str(place) for file, place in places.items()}


def _safe_parts(file: str) -> list[str]:
    """The names in a path from a run file, which may be a stranger's and from any system."""
    parts = [part.replace(":", "") for part in re.split(r"[\\/]", file) if part]
    if not file.endswith(".py") or any(not part.strip(". ") for part in parts):
        raise InputError(
            f"This run stores code under the path {file!r}, which is not that of a Python file. "
            "Its stored code cannot be used."
        )
    return parts


def copy_holding(path: Path) -> Path | None:
    """The folder of the stored copy that `path` lies in, if it lies in one."""
    if _COPIES not in path.parts:
        return None
    copies = user_folder("cache") / _COPIES
    return next((each for each in (path, *path.parents) if each.parent == copies), None)


def original_of(path: Path) -> Path:
    """The path that a file of a stored copy was taken from. Any other path is its own."""
    copy = copy_holding(path)
    if copy is None:
        return path
    first, *rest = path.relative_to(copy).parts
    return Path(f"{first}:/" if os.name == "nt" else f"/{first}", *rest)

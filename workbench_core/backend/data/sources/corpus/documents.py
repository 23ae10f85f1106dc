"""Reads a file's documents in chunks, so that a file of any size takes little memory."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from workbench_core.backend.data.formats.text import open_text, plain_suffix
from workbench_core.backend.data.sources.corpus.files import WANTED
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names

CHUNK = 2**18
"""How many characters are read at once."""
_USUAL_FIELDS = ("text", "content", "story", "body")


def is_json_lines(path: Path) -> bool:
    return plain_suffix(path) in (".jsonl", ".ndjson")


def documents_in(path: Path, options: DataOptions) -> Iterator[Iterable[str]]:
    """Each document's chunks: a line's text in JSON Lines, and otherwise the whole file."""
    if not is_json_lines(path):
        yield _chunks_of(path, options.encoding)
        return
    with open_text(path, options.encoding, WANTED, any_size=True) as file:
        for number, line in enumerate(_with_plain_line_breaks(file), 1):
            if line.strip() and (text := _text_in(line, options, f"{path}, line {number},")):
                yield (text[start : start + CHUNK] for start in range(0, len(text), CHUNK))


def _chunks_of(path: Path, encoding: str) -> Iterator[str]:
    """Chunks end before a space or a line break if they can, so that words are counted whole."""
    with open_text(path, encoding, WANTED, any_size=True) as file:
        text = _with_plain_line_breaks(file)
        rest = ""
        while chunk := text.read(CHUNK):
            chunk = rest + chunk
            end = max(chunk.rfind(" "), chunk.rfind("\n"))
            if end <= 0:
                end = len(chunk)
            yield chunk[:end]
            rest = chunk[end:]
        yield rest


def _with_plain_line_breaks(file: TextIO) -> TextIO:
    file.reconfigure(newline=None)  # type: ignore[attr-defined]
    return file


def _text_in(line: str, options: DataOptions, place: str) -> str:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(
            f"{place} is not JSON. Mend the line, or rename the file to .txt to read it as it is."
        ) from None
    fields = record if isinstance(record, dict) else {}
    wanted = _USUAL_FIELDS if options.text_column == "auto" else (options.text_column,)
    name = next((each for each in wanted if each in fields), None)
    if name is None or not isinstance(fields[name], str | None):
        raise InputError(
            f"{place} has no text in a field '{name or wanted[0]}'. Set data.text_column to the "
            f"field that holds it. The line has: {list_names(fields, 8) or 'no fields'}.",
            "data.text_column",
        )
    text: str = fields[name] or ""
    # JSON can spell half of a surrogate pair, which is no character.
    return text.encode("utf-8", "replace").decode().replace("\r\n", "\n")

"""Reads a file's documents in chunks, so that a file of any size takes little memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from workbench_core.backend.data.formats.text import open_text
from workbench_core.backend.data.sources.corpus.files import WANTED
from workbench_core.backend.data.sources.corpus.records import FileReading, texts_of_records
from workbench_core.spec.experiment.data_options import DataOptions

CHUNK = 2**18
"""How many characters are read at once."""


def documents_in(path: Path, options: DataOptions, reading: FileReading) -> Iterator[Iterable[str]]:
    """Each document's chunks. It is a record's text if the file has records, or else the file."""
    texts = texts_of_records(path, options, reading)
    if texts is None:
        yield _chunks_of(path, options.encoding)
        return
    for text in filter(None, texts):
        plain = text.replace("\r\n", "\n").replace("\r", "\n")
        yield [plain[start : start + CHUNK] for start in range(0, len(plain), CHUNK)]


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

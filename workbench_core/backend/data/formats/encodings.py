"""Shows a text file in each of the usual encodings. Only a person can tell which is right."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.formats.sheet import TEXT_SUFFIXES, is_typed
from workbench_core.backend.data.formats.text import open_bytes, plain_suffix
from workbench_core.spec.protocol.encodings import EncodingPreview, EncodingPreviews

_USUAL = {
    "utf-8": "Unicode (UTF-8)",
    "cp1252": "Western European (Windows)",
    "latin-1": "Western European (ISO 8859-1)",
    "mac_roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European (Windows)",
    "iso8859-2": "Central European (ISO 8859-2)",
    "cp1251": "Cyrillic (Windows)",
    "koi8-r": "Cyrillic (KOI8-R)",
    "cp1253": "Greek (Windows)",
    "cp1254": "Turkish (Windows)",
    "cp1255": "Hebrew (Windows)",
    "cp1256": "Arabic (Windows)",
    "cp1257": "Baltic (Windows)",
    "cp1258": "Vietnamese (Windows)",
    "cp874": "Thai (Windows)",
    "gb18030": "Chinese, simplified (GB18030)",
    "cp950": "Chinese, traditional (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "euc_jp": "Japanese (EUC)",
    "cp949": "Korean (Windows)",
}
_PROSE_SUFFIXES = (".txt", ".md", ".jsonl")
_LINES_TRIED = 2000
_LINES_SHOWN = 5
_CHARACTERS_SHOWN = 120
_MOST_BYTES_SEARCHED = 2**29
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def preview_encodings(sources: Sequence[str]) -> EncodingPreviews:
    """Previews the first file that is not UTF-8, or else the first that is not ASCII."""
    fallback = EncodingPreviews(path="", previews=[])
    for path in _text_files(sources):
        lines = _lines_beyond_ascii(path)
        if not lines:
            continue
        previews = [each for name in _USUAL if (each := _preview(lines, name)) is not None]
        found = EncodingPreviews(path=str(path), previews=previews)
        if previews[0].encoding != "utf-8":
            return found
        if not fallback.path:
            fallback = found
    return fallback


def _text_files(sources: Sequence[str]) -> Iterator[Path]:
    """Each source that is a text file, the tables beside a folder's images, and its texts."""
    for source in map(Path, sources):
        if source.is_dir():
            nearby = sorted([*source.glob("*.*"), *source.glob("*/*.[ct]sv")])
            tables = [path for path in nearby if plain_suffix(path) in TEXT_SUFFIXES]
            names = (name for name in walk(source, "", []) if name.endswith(_PROSE_SUFFIXES))
            files: Iterable[Path] = chain(tables, (source / name for name in names))
        else:
            files = [source]
        yield from (path for path in files if path.is_file() and not is_typed(path))


def _lines_beyond_ascii(path: Path) -> list[bytes]:
    """In all the usual encodings, the bytes that end a line are never part of a character."""
    with open_bytes(path) as file:
        lines = file.read(_MOST_BYTES_SEARCHED).splitlines()
    return list(islice((line for line in lines if not line.isascii()), _LINES_TRIED))


def _preview(lines: list[bytes], encoding: str) -> EncodingPreview | None:
    try:
        decoded = [line.decode(encoding) for line in lines]
    except UnicodeDecodeError:
        return None
    shown = [_excerpt(line) for line in decoded[:_LINES_SHOWN]]
    return EncodingPreview(encoding=encoding, label=_USUAL[encoding], lines=shown)


def _excerpt(line: str) -> str:
    """The line, or of a long one the part around its first character that is not ASCII."""
    if len(line) <= _CHARACTERS_SHOWN:
        return line
    first = _NOT_ASCII.search(line)
    start = max(first.start() - _CHARACTERS_SHOWN // 4, 0) if first else 0
    return line[start : start + _CHARACTERS_SHOWN]

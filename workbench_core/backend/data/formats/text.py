"""Turns a file's bytes into text. An encoding is named or marked, and never guessed."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO, cast

from workbench_core.errors import InputError, first_line

MAX_BYTES = 512 * 2**20
_CHUNK = 2**20
_BARE_LINE_BREAK = re.compile(rb"[\t\r -~]{4}\n[^\0]")
_MARKS = {  # UTF-32's little-endian mark starts with UTF-16's, so it comes first.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path} is over the limit of 512 MiB. Use a part of it, or save it as NPZ or HDF5 arrays."
    )


def plain_suffix(path: Path) -> str:
    """The ending of a file's name in lower case, which is `.csv` for `table.csv.gz` too."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked if it is gzipped."""
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield file
            return
        try:
            with gzip.open(file) as unpacked:
                yield cast(IO[bytes], unpacked)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{path} is a damaged gzip file: {first_line(error)}. Copy or download it again."
            ) from None


@contextmanager
def open_text(path: Path, encoding: str, wanted: str, any_size: bool = False) -> Iterator[TextIO]:
    """A file as text, with its line endings as they are. `encoding` is `data.encoding`.

    Reading raises `InputError` at bytes that are not of the encoding. The message offers saving
    the file as `wanted`. `any_size` is for a caller that never holds the whole text.
    """
    with open_bytes(path) as file:
        codec = codec_for(file.read(200), path, encoding, wanted)
        if not any_size:
            _refuse_too_large(file, path)
        file.seek(0)
        try:
            with io.TextIOWrapper(file, codec, newline="") as text:
                yield text
        except UnicodeError:
            line = _first_undecodable_line(path, codec)
            if encoding == "auto" and codec == "utf-8-sig":
                cause = "is not UTF-8, and older encodings cannot be told apart"
            else:
                cause = f"is not {codec.removesuffix('-sig')}"
            raise InputError(
                f"{path}, line {line}, {cause}. Set data.encoding to the file's encoding, such as "
                "cp1252 (Western Windows), cp1251 (Cyrillic), gb18030 (Chinese) or cp932 "
                f"(Japanese), or save it as {wanted}.",
                "data.encoding",
            ) from None


def decode_text(raw: bytes, path: Path, wanted: str) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, for files that `data.encoding` does not apply to."""
    try:
        return raw.decode(codec_for(raw[:200], path, "auto", wanted)).replace("\0", "")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}, is not UTF-8, and older encodings cannot be told apart. "
            f"Save it as {wanted}."
        ) from None


def _overrides_utf8(path: Path, encoding: str) -> bool:
    """Whether `encoding` names another encoding, for a file that is UTF-8 and not plain ASCII."""
    if encoding == "auto" or codecs.lookup(encoding).name.startswith("utf-8"):
        return False
    is_ascii = True
    with open_bytes(path) as file:
        if file.read(4).startswith(tuple(_MARKS)):
            return False
        file.seek(0)
        with suppress(UnicodeDecodeError), io.TextIOWrapper(file, "utf-8") as text:
            while chunk := text.read(_CHUNK):
                is_ascii = is_ascii and chunk.isascii()
            return not is_ascii
    return False


def encoding_for_new_file(path: Path, encoding: str) -> str:
    """The training data's encoding, unless a file to predict on is plainly UTF-8."""
    return "auto" if _overrides_utf8(path, encoding) else encoding


def encoding_warnings(path: Path, encoding: str) -> list[str]:
    if not _overrides_utf8(path, encoding):
        return []
    return [
        f"{path.name} is read as {encoding}, but it is valid UTF-8, so its letters are probably "
        'garbled. Set data.encoding to "auto".'
    ]


def codec_for(start: bytes, path: Path, encoding: str, wanted: str) -> str:
    """The codec for a file that begins with `start`. A byte order mark overrules `encoding`."""
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive, not text. Save it as {wanted}.")
    for mark, codec in _MARKS.items():
        if start.startswith(mark):
            return codec
    if encoding != "auto":
        return encoding
    # UTF-16 has a NUL beside each line break, unlike a fixed-width export that pads with them.
    if b"\0" in start and not _BARE_LINE_BREAK.search(start):
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    return "utf-8-sig"


def _refuse_too_large(file: IO[bytes], path: Path) -> None:
    """Seeking in a gzipped file unpacks it as far as that, without keeping anything."""
    file.seek(MAX_BYTES)
    if file.read(1):
        raise too_large(path)


def _first_undecodable_line(path: Path, codec: str) -> int:
    decoder = codecs.getincrementaldecoder(codec)()
    feeds = returns = 0
    with open_bytes(path) as file:
        while True:
            raw = file.read(_CHUNK)
            state = decoder.getstate()
            try:
                text = decoder.decode(raw, final=not raw)
            except UnicodeDecodeError as error:
                decoder.setstate((b"", state[1]))
                decoder.errors = "replace"
                text = decoder.decode(error.object[: error.start])
                return max(feeds + text.count("\n"), returns + text.count("\r")) + 1
            except UnicodeError:  # UTF-16 that lacks its byte order mark.
                return 1
            if not raw:
                return 1
            feeds += text.count("\n")
            returns += text.count("\r")

"""Turns a corpus into one array of ids. A large one is kept in the cache, and memory-mapped."""

import hashlib
import io
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, JsonValue

from workbench_core.backend.data.formats.text import plain_suffix
from workbench_core.backend.data.sources.corpus.documents import documents_in
from workbench_core.backend.data.sources.corpus.files import TextFile
from workbench_core.backend.data.sources.corpus.records import FileReading, may_hold_records
from workbench_core.backend.data.text.tokenizers import (
    Tokenizer,
    is_learned,
    restore_tokenizer,
    tokenizer_for,
)
from workbench_core.backend.data.text.windows import Tokens
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.protocol.base import Progress

LARGEST_UNCACHED = 2**16
"""A corpus of up to this many bytes is quicker to tokenise again than to look up."""
_EDITION = 3
"""Raise it when the same files would get other tokens, so that the old ones are not reused."""
_TOKENS, _SUMMARY = "tokens.bin", "summary.json"
_BYTES_PER_REPORT = 2**18
_SECONDS_KEPT_UNUSED = 90 * 24 * 3600


class Summary(BaseModel):
    """What tokenising found, besides the ids."""

    ends: list[int]
    """The position after each file's last token."""
    readings: list[FileReading]
    """One for each file."""
    dtype: str
    digest: str
    """A hash of the ids."""
    documents: int
    unknown: int
    """How many of the tokens are the unknown one."""
    learned: dict[str, JsonValue] | None = None
    """The tokenizer's details, if it learned its vocabulary from this corpus."""


@dataclass(frozen=True)
class Tokenised:
    tokenizer: Tokenizer
    tokens: Tokens
    summary: Summary


def tokenised(files: list[TextFile], options: DataOptions, progress: Progress) -> Tokenised:
    """The ids of the files, one after another. Raises `InputError`."""
    given = None if is_learned(options) else tokenizer_for(options)
    corpus = _Corpus(files, options, progress)
    if corpus.size <= LARGEST_UNCACHED:
        out = io.BytesIO()
        tokenizer = given or corpus.learn()
        summary = corpus.write(tokenizer, out)
        return Tokenised(tokenizer, Tokens(np.frombuffer(out.getvalue(), summary.dtype)), summary)
    folder = user_folder("cache") / "tokens" / corpus.key(given)
    with suppress(OSError):
        os.utime(folder)  # This marks it as used.
    if found := _cached(folder, given):
        return found
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        _remove_unused(folder.parent)
        with _acquired(FileLock(folder.with_suffix(".lock")), progress):
            # Another process, such as another rank, may have done the work meanwhile.
            return _cached(folder, given) or _write_to_cache(folder, corpus, given)
    except OSError as error:
        if any(error.filename == str(file.path) for file in files):
            raise
        raise InputError(
            f"Cannot write the corpus's tokens to {folder.parent}: {error.strerror}. Free some "
            "space, or set TRICKBENCH_HOME to a folder that can be written."
        ) from None


class _Corpus:
    """Makes passes over the files, and reports its progress."""

    def __init__(self, files: list[TextFile], options: DataOptions, progress: Progress) -> None:
        self._files = files
        self._options = options
        self._progress = progress
        self._bytes_read = 0
        """By the current pass."""
        self.size = sum(file.path.stat().st_size for file in files)

    def key(self, given: Tokenizer | None) -> str:
        """A name for the tokens, which depends on the files' contents and not on their place."""
        options = self._options
        contents: list[list[object]] = []
        for number, (path, split) in enumerate(self._files):
            if number % 256 == 0:
                self._progress("Reading the corpus", number, len(self._files))
            stat = path.stat()
            digest = _hash_of(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            contents.append([digest, split])
            if may_hold_records(path):
                how = (options.text_column, options.delimiter, options.quoted_cells)
                contents[-1] += [plain_suffix(path), *how]
        learned = ["words" if options.tokenizer == "words" else "characters", options.vocabulary]
        tokenizer = learned if given is None else given.digest.hex()
        described = json.dumps([_EDITION, options.encoding, tokenizer, contents])
        return hashlib.sha256(described.encode()).hexdigest()[:32]

    def learn(self) -> Tokenizer:
        return tokenizer_for(self._options, self._texts())

    def _texts(self) -> Iterator[str]:
        self._bytes_read = 0
        documents = (each for file in self._files for each in self._documents(file, FileReading()))
        for number, document in enumerate(documents):
            if number:
                yield "\n"
            yield from self._reported(document, "Finding the vocabulary")

    def write(self, tokenizer: Tokenizer, out: BinaryIO) -> Summary:
        """Writes the ids of each document, after whatever separates it from the one before."""
        dtype = "<u1" if tokenizer.size <= 2**8 else "<u2" if tokenizer.size <= 2**16 else "<u4"
        start, separator = tokenizer.prefix_ids, _separator(tokenizer)
        digest = hashlib.sha256()
        ends: list[int] = []
        count = unknown = documents = self._bytes_read = 0
        last_split = None
        readings = [FileReading() for _ in self._files]
        for file, reading in zip(self._files, readings, strict=True):
            for document in self._documents(file, reading):
                before = np.array(separator if file.split == last_split else start, np.int64)
                last_split = file.split
                documents += 1
                chunks = tokenizer.encode_chunks(self._reported(document, "Tokenising the corpus"))
                for ids in chain([before], chunks):
                    packed = ids.astype(dtype).tobytes()
                    out.write(packed)
                    digest.update(packed)
                    count += len(ids)
                    if tokenizer.unknown_id is not None:
                        unknown += int(np.count_nonzero(ids == tokenizer.unknown_id))
            ends.append(count)
        return Summary(
            ends=ends,
            readings=readings,
            dtype=dtype,
            digest=digest.hexdigest(),
            documents=documents,
            unknown=unknown,
        )

    def _documents(self, file: TextFile, reading: FileReading) -> Iterator[Iterable[str]]:
        return documents_in(file.path, self._options, reading)

    def _reported(self, chunks: Iterable[str], activity: str) -> Iterator[str]:
        for chunk in chunks:
            before = self._bytes_read
            self._bytes_read += len(chunk.encode())
            if before // _BYTES_PER_REPORT != self._bytes_read // _BYTES_PER_REPORT:
                # A gzipped or Parquet file holds more than its size says.
                self._progress(activity, min(self._bytes_read, self.size), self.size)
            yield chunk


def _separator(tokenizer: Tokenizer) -> list[int]:
    """The end token or a line break, and then the start token, unless that is the same."""
    end = tokenizer.encode("\n") if tokenizer.end_id is None else [tokenizer.end_id]
    start = list(tokenizer.prefix_ids)
    return end if start == end else end + start


@lru_cache(maxsize=2**16)
def _hash_of(path: Path, stamp: tuple[int, ...]) -> str:
    """`stamp` changes with the file, so that one process need not read it for every listing."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _acquired(lock: FileLock, progress: Progress) -> AbstractContextManager[object]:
    while True:
        try:
            return lock.acquire(timeout=1)
        except Timeout:
            progress("Waiting for another process to tokenise the corpus", 0, 0)


def _remove_unused(cache: Path) -> None:
    """It goes by age and not by size, since a loader's workers map a corpus again as it trains."""
    for folder in cache.iterdir():
        with suppress(OSError):
            if folder.is_dir() and time.time() - folder.stat().st_mtime > _SECONDS_KEPT_UNUSED:
                shutil.rmtree(folder)


def _cached(folder: Path, given: Tokenizer | None) -> Tokenised | None:
    """What the folder holds, or None if it is missing or damaged."""
    try:
        summary = Summary.model_validate_json((folder / _SUMMARY).read_bytes())
        tokens = Tokens.mapped(folder / _TOKENS, summary.dtype)
        tokenizer = given or restore_tokenizer(summary.learned or {})
    except (OSError, ValueError, TypeError, InputError):
        return None
    return Tokenised(tokenizer, tokens, summary) if [len(tokens.ids)] == summary.ends[-1:] else None


def _write_to_cache(folder: Path, corpus: _Corpus, given: Tokenizer | None) -> Tokenised:
    """The caller holds the folder's lock, so what a killed process left can be removed."""
    tokenizer = given or corpus.learn()
    unfinished = folder.with_suffix(".partial")
    unfinished.mkdir(exist_ok=True)
    try:
        with (unfinished / _TOKENS).open("wb") as out:
            summary = corpus.write(tokenizer, out)
            out.flush()
            os.fsync(out.fileno())
        if given is None:
            summary.learned = tokenizer.details()
        (unfinished / _SUMMARY).write_text(summary.model_dump_json(), "utf-8")
        shutil.rmtree(folder, ignore_errors=True)
        unfinished.replace(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return Tokenised(tokenizer, Tokens.mapped(folder / _TOKENS, summary.dtype), summary)

"""The journal: checksummed records appended beside a live run, which viewers follow."""

import json
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from workbench_core.spec.experiment.records import Fact, Record, Rows

_FRAME = struct.Struct("<III")
"""Starts each frame: the size of its JSON head, the size of its arrays, and the CRC-32 of both."""


class JournalWriter:
    """Appends records to a new journal, one frame for each."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._size = 0

    def append(self, records: Iterable[Rows | Fact]) -> None:
        frames = encode_records(records)
        try:
            unwritten = memoryview(frames)
            while unwritten:
                written = self._file.write(unwritten)
                unwritten = unwritten[written:]
        except OSError:
            self._file.truncate(self._size)  # A partial frame would hide all later ones.
            raise
        self._size += len(frames)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def read_journal(path: Path, offset: int = 0) -> tuple[list[Record], int]:
    """The records from `offset` up to the first incomplete frame, and the offset to go on from."""
    with path.open("rb") as file:
        file.seek(offset)
        records, size = decode_records(file.read())
    return list(records), offset + size


def encode_records(records: Iterable[Rows | Fact]) -> bytes:
    return b"".join(map(_encode, records))


def decode_records(frames: bytes) -> tuple[list[Rows | Fact], int]:
    """The records up to the first incomplete frame, and how many bytes they take."""
    data = memoryview(frames)
    records: list[Rows | Fact] = []
    start = 0
    while start + _FRAME.size <= len(data):
        head_size, array_size, checksum = _FRAME.unpack_from(data, start)
        end = start + _FRAME.size + head_size + array_size
        body = data[start + _FRAME.size : end]
        if not head_size or end > len(data) or zlib.crc32(body) != checksum:
            break
        records.append(_decode(body[:head_size], body[head_size:]))
        start = end
    return records, start


def _encode(record: Rows | Fact) -> bytes:
    if isinstance(record, Fact):
        head = {"fact": record.name, "value": record.value}
        arrays = b""
    else:
        layout = [[name, column.dtype.str, column.shape] for name, column in record.columns.items()]
        head = {"table": record.table, "columns": layout}
        arrays = b"".join(column.tobytes() for column in record.columns.values())
    text = json.dumps(head).encode()
    return _FRAME.pack(len(text), len(arrays), zlib.crc32(text + arrays)) + text + arrays


def _decode(text: memoryview, arrays: memoryview) -> Rows | Fact:
    head = json.loads(bytes(text))
    if "fact" in head:
        return Fact(head["fact"], head["value"])
    columns = {}
    offset = 0
    for name, dtype, shape in head["columns"]:
        column = np.frombuffer(arrays, dtype, int(np.prod(shape)), offset)
        columns[name] = column.reshape(shape)
        offset += column.nbytes
    return Rows(head["table"], columns)

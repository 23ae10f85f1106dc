"""The journal: checksummed records appended beside a live run, which viewers follow."""

import json
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from workbench_core.spec.experiment.records import Fact, Record, Rows

_FRAME = struct.Struct("<III")  # Size of the JSON head, size of the array bytes, CRC-32 of both.


class JournalWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._size = 0

    def append(self, records: Iterable[Rows | Fact]) -> None:
        frames = b"".join(map(_encode, records))
        try:
            rest = memoryview(frames)
            while len(rest):
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(self._size)  # A torn frame would hide all that follows it.
            raise
        self._size += len(frames)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


def read_journal(path: Path, offset: int = 0) -> tuple[list[Record], int]:
    """The whole frames from `offset` on, and the offset to read from next time."""
    with path.open("rb") as file:
        file.seek(offset)
        data = memoryview(file.read())
    records: list[Record] = []
    start = 0
    while start + _FRAME.size <= len(data):
        head_size, array_size, checksum = _FRAME.unpack_from(data, start)
        end = start + _FRAME.size + head_size + array_size
        body = data[start + _FRAME.size : end]
        if not head_size or end > len(data) or zlib.crc32(body) != checksum:
            break
        records.append(_decode(body[:head_size], body[head_size:]))
        start = end
    return records, offset + start


def _encode(record: Rows | Fact) -> bytes:
    if isinstance(record, Fact):
        head, arrays = {"fact": record.name, "value": record.value}, b""
    else:
        layout = [[name, c.dtype.str, c.shape] for name, c in record.columns.items()]
        head = {"table": record.table, "columns": layout}
        arrays = b"".join(column.tobytes() for column in record.columns.values())
    text = json.dumps(head).encode()
    return _FRAME.pack(len(text), len(arrays), zlib.crc32(text + arrays)) + text + arrays


def _decode(text: memoryview, arrays: memoryview) -> Rows | Fact:
    head = json.loads(bytes(text))
    if "fact" in head:
        return Fact(head["fact"], head["value"])
    columns, offset = {}, 0
    for name, dtype, shape in head["columns"]:
        column = np.frombuffer(arrays, dtype, int(np.prod(shape)), offset)
        columns[name] = column.reshape(shape)
        offset += column.nbytes
    return Rows(head["table"], columns)

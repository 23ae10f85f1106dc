"""Finds the arrays of NPY, NPZ and HDF5 files, and reads parts of them without loading the rest.

Nothing is memory-mapped: the pages of a map count as the process's own memory once they are read.
"""

import math
import struct
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import h5py
import numpy as np

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5", ".hdf")
ERRORS = (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)
"""What reading a damaged file may raise."""
_BLOCK_BYTES = 2**24
_ZIP_HEADER = struct.Struct("<26xHH")
"""A member's header in a ZIP file, which ends in the lengths of the two fields that follow it."""


@dataclass(frozen=True)
class StoredArray(ABC):
    """An array in a file, of which only the header has been read."""

    file: Path
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def block_rows(self) -> int:
        return max(_BLOCK_BYTES // max(self.row_bytes, 1), 1)

    @property
    def rows_read_at_once(self) -> int:
        """How many rows must be decompressed to get one."""
        return 1

    def whole(self) -> np.ndarray:
        return np.concatenate(list(self.blocks()))

    @abstractmethod
    def blocks(self) -> Iterator[np.ndarray]:
        """The whole array in pieces along its first axis."""

    @abstractmethod
    def row(self, index: int) -> np.ndarray:
        """One item of the first axis. It needs `why_not_in_place` to be None."""

    @property
    def why_not_in_place(self) -> str | None:
        """What keeps single rows from being read quickly, with the fix, if anything does."""
        return None


@dataclass(frozen=True)
class _NumpyArray(StoredArray):
    """The array of an NPY file, or of a member of an NPZ file."""

    member: str | None
    header_bytes: int
    offset: int | None
    """Where the values begin in the file, or None if they are compressed."""
    fortran_order: bool

    @property
    def why_not_in_place(self) -> str | None:
        if self.offset is None:
            return "it is compressed. Save it with numpy.save or numpy.savez"
        if self.fortran_order:
            return "it is in Fortran order. Save numpy.ascontiguousarray of it"
        return None

    def blocks(self) -> Iterator[np.ndarray]:
        if self.member is None:
            with self.file.open("rb") as stream:
                yield from self._blocks_in(stream)
        else:
            with zipfile.ZipFile(self.file) as archive, archive.open(self.member) as stream:
                yield from self._blocks_in(stream)

    def _blocks_in(self, stream: IO[bytes]) -> Iterator[np.ndarray]:
        if self.fortran_order or self.dtype.hasobject or not self.nbytes or not self.shape:
            yield np.atleast_1d(np.lib.format.read_array(stream, allow_pickle=False))
            return
        stream.read(self.header_bytes)
        for start in range(0, self.shape[0], self.block_rows):
            yield self._read_rows(stream, min(self.block_rows, self.shape[0] - start))

    def row(self, index: int) -> np.ndarray:
        assert self.offset is not None
        with self.file.open("rb", buffering=0) as stream:
            stream.seek(self.offset + index * self.row_bytes)
            return self._read_rows(stream, 1)[0]

    def _read_rows(self, stream: IO[bytes], count: int) -> np.ndarray:
        data = stream.read(count * self.row_bytes)
        if len(data) < count * self.row_bytes:
            raise EOFError("the file ends before its array does")
        return np.frombuffer(data, self.dtype).reshape(count, *self.shape[1:])


@dataclass(frozen=True)
class _Hdf5Array(StoredArray):
    name: str
    chunk_rows: int

    @property
    def rows_read_at_once(self) -> int:
        return self.chunk_rows

    @property
    def block_rows(self) -> int:
        return math.ceil(super().block_rows / self.chunk_rows) * self.chunk_rows

    def blocks(self) -> Iterator[np.ndarray]:
        with h5py.File(self.file, "r", locking=False) as file:
            dataset = file[self.name]
            values = dataset.asstr() if h5py.check_string_dtype(self.dtype) else dataset
            if not self.shape or not self.nbytes:
                yield np.atleast_1d(values[()])
                return
            for start in range(0, self.shape[0], self.block_rows):
                yield np.asarray(values[start : start + self.block_rows])

    def row(self, index: int) -> np.ndarray:
        # Closing the file after each row lets the user replace it while the window is open.
        with h5py.File(self.file, "r", locking=False) as file:
            return np.asarray(file[self.name][index])


def arrays_in(file: Path) -> dict[str, StoredArray]:
    """The file's arrays by name. That of an NPY file has the name "". Raises one of `ERRORS`."""
    if file.suffix.lower() == ".npy":
        with file.open("rb") as stream:
            array = _from_header(stream, file, None, 0)
        if not array.dtype.hasobject and array.header_bytes + array.nbytes > file.stat().st_size:
            raise EOFError("the file ends before its array does")
        return {"": array}
    return _npz_arrays(file) if file.suffix.lower() == ".npz" else _hdf5_arrays(file)


def _from_header(
    stream: IO[bytes], file: Path, member: str | None, start: int | None
) -> _NumpyArray:
    """`start` is where the header lies in the file, or None if the stream is compressed."""
    if np.lib.format.read_magic(stream) == (1, 0):
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(stream)
    offset = None if start is None else start + stream.tell()
    return _NumpyArray(file, shape, dtype, member, stream.tell(), offset, fortran_order)


def _npz_arrays(file: Path) -> dict[str, StoredArray]:
    arrays: dict[str, StoredArray] = {}
    with zipfile.ZipFile(file) as archive, file.open("rb") as raw:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                continue
            with archive.open(member) as stream:
                start = None
                if member.compress_type == zipfile.ZIP_STORED:
                    raw.seek(member.header_offset)
                    lengths = _ZIP_HEADER.unpack(raw.read(_ZIP_HEADER.size))
                    start = raw.tell() + sum(lengths)
                name = member.filename.removesuffix(".npy")
                arrays[name] = _from_header(stream, file, member.filename, start)
    return arrays


def _hdf5_arrays(file: Path) -> dict[str, StoredArray]:
    arrays: dict[str, StoredArray] = {}

    def collect(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            chunk_rows = item.chunks[0] if item.compression else 1
            arrays[name] = _Hdf5Array(file, item.shape, item.dtype, name, chunk_rows)

    with h5py.File(file, "r", locking=False) as opened:
        opened.visititems(collect)
    return arrays

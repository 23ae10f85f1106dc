"""Copies files to a host and back. A copy that was cut short goes on where it ended."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import (
    CHUNK_BYTES,
    Done,
    Entry,
    Folder,
    Get,
    Holdings,
    ListResults,
    Offer,
    Put,
    Results,
)
from workbench_core.client.hosts.paths import inside
from workbench_core.errors import InputError, RunFailed

_MEGABYTE = 10**6


def mirrored(path: Path) -> str:
    """A file's name in a copy. It mirrors the whole path, so that relative paths keep working."""
    drive = re.findall(r"[^\\/:]+", path.anchor)
    return "/".join([*drive, *path.parts[1:]])


class Parcel:
    """Files of the laptop's, as they are now, by the names that they get on the host."""

    def __init__(self, files: Mapping[str, Path], subfolders: Sequence[str] = ()) -> None:
        self.files = files
        self.subfolders = list(subfolders)
        self.entries = self.list_again()

    @classmethod
    def of(cls, roots: Iterable[Path]) -> "Parcel":
        """Files, and folders with all that is in them, under their mirrored names."""
        with _reading():
            found = [path for root in roots for path in _walk(root, ())]
        files = [path for path in found if path.is_file()]
        folders = [mirrored(path) for path in found if path.is_dir()]
        return cls({mirrored(file): file for file in files}, folders)

    def with_files(self, files: Collection[Path]) -> "Parcel":
        if not files:
            return self
        added = {mirrored(file): file for file in sorted(files)}
        return Parcel({**self.files, **added}, self.subfolders)

    def list_again(self) -> list[Entry]:
        with _reading():
            stats = {name: file.stat() for name, file in self.files.items()}
        return [
            Entry(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for name, stat in stats.items()
        ]

    def fingerprint(self) -> str:
        """Changes when any of the files does. It reads none of them."""
        return short_hash([self.entries, self.subfolders])


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def upload(connection: Connection, parcel: Parcel, folder: Folder, what: str) -> Holdings:
    """Sends whatever the host lacks, and returns what it held before. `what` names the files."""
    offer = Offer(folder=folder, files=parcel.entries, subfolders=parcel.subfolders)
    holdings = connection.call(offer, Holdings)
    if holdings.sealed:
        return holdings
    total, done = sum(entry.size for entry in parcel.entries), sum(holdings.sizes)
    for packet in _packets(parcel, folder, holdings.sizes):
        activity = f"Copying {what} to {connection.host}, MB:"
        connection.progress(activity, done // _MEGABYTE, total // _MEGABYTE)
        connection.call(packet, Done)
        done += len(packet.data)
    for before, now in zip(parcel.entries, parcel.list_again(), strict=True):
        if before != now:
            raise _changed(parcel.files[now.name])
    return holdings


def download_results(connection: Connection, job: str, folder: Path) -> None:
    """Copies all the files that a job has written into `folder`, and checks each."""
    files = connection.call(ListResults(job=job), Results).files
    total, done = sum(size for _, size, _ in files), 0
    for name, size, checksum in files:
        path = inside(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with path.open("wb") as file:
            while file.tell() < size:
                activity = f"Copying the run from {connection.host}, MB:"
                connection.progress(activity, done // _MEGABYTE, total // _MEGABYTE)
                piece = connection.call(Get(job=job, name=name, offset=file.tell()), Done).data
                if not piece:
                    break
                file.write(piece)
                digest.update(piece)
                done += len(piece)
        if digest.hexdigest() != checksum:
            raise RunFailed(f"{name} was damaged on its way from {connection.host}.")


def _packets(parcel: Parcel, folder: Folder, held_sizes: Sequence[int]) -> Iterator[Put]:
    """Small files share a packet, since each packet waits for its reply."""
    pieces: list[tuple[str, int, int]] = []
    data = bytearray()
    for entry, offset in zip(parcel.entries, held_sizes, strict=True):
        path = parcel.files[entry.name]
        while offset < entry.size:
            with _reading(), path.open("rb") as file:
                file.seek(offset)
                piece = file.read(min(entry.size - offset, CHUNK_BYTES - len(data)))
            if not piece:
                raise _changed(path)
            pieces.append((entry.name, offset, len(piece)))
            data += piece
            offset += len(piece)
            if len(data) == CHUNK_BYTES:
                yield Put(folder=folder, pieces=pieces, data=bytes(data))
                pieces, data = [], bytearray()
    if pieces:
        yield Put(folder=folder, pieces=pieces, data=bytes(data))


def _walk(path: Path, folders_above: tuple[str, ...]) -> Iterator[Path]:
    """Follows links, except in a circle. Hidden files and the folders of live runs stay behind."""
    target = os.path.realpath(path) if path.is_dir() else None
    if target in folders_above:
        return
    yield path
    if target is not None:
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and not child.name.endswith(".h5.live"):
                yield from _walk(child, (*folders_above, target))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename} to copy it to the host: {error.strerror}."
        ) from None


def _changed(path: Path) -> InputError:
    return InputError(f"{path} changed while it was copied to the host. Try again.")

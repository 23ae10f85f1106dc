"""The files that a host receives and hands back."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from workbench_core.client.hosts.packets import (
    CHUNK_BYTES,
    CodePlaces,
    Done,
    Entry,
    Folder,
    Get,
    Holdings,
    Offer,
    Put,
    PutCode,
    Results,
)
from workbench_core.client.hosts.paths import inside
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.own_code.copies import original_of, write_copy
from workbench_core.store.outputs import creating

_OFFERED, _SEALED = ".offered", ".sealed"
"""The endings of the list of files beside a copy, before and after it is known to be whole."""
_SHARED_CHARACTERS = 16
"""Copies of the same data share so much of their keys."""


def jobs_folder() -> Path:
    """It is not in the cache, since it holds the only copy of a run that has not gone home."""
    return user_folder("runs") / "from-other-machines"


def path_of(folder: Folder) -> Path:
    parent = jobs_folder() if folder.kind == "job" else user_folder("cache") / "received"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return parent / folder.key


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old contents or the new ones, and never a part."""
    with creating(path, replace=True) as temporary:
        temporary.write_bytes(data)


def take_offer(offer: Offer) -> Holdings:
    """Looks at every file even of a sealed copy, since a host may clean its caches by age."""
    root = path_of(offer.folder)
    for name in offer.subfolders:
        inside(root, name).mkdir(parents=True, exist_ok=True)
    seal = root.with_suffix(_SEALED)
    if offer.folder.kind == "copy" and not seal.exists():
        _link_unchanged_files(root, offer.files)
    sizes = [_size_so_far(inside(root, entry.name)) for entry in offer.files]
    is_sealed = seal.exists() and sizes == [entry.size for entry in offer.files]
    if offer.folder.kind == "copy" and not is_sealed:
        seal.unlink(missing_ok=True)
        write_whole(root.with_suffix(_OFFERED), json.dumps(offer.files).encode())
    return Holdings(path=str(root), sizes=sizes, sealed=is_sealed)


def put(call: Put) -> None:
    """Files grow from their start, so a file's size says how much of it has arrived.

    Two laptops that send the same copy write the same bytes, and so need no lock.
    """
    root = path_of(call.folder)
    start = 0
    for name, offset, length in call.pieces:
        with inside(root, name).open("r+b") as file:
            file.seek(offset)
            file.write(call.data[start : start + length])
        start += length


def seal(folder: Folder) -> None:
    root = path_of(folder)
    with suppress(FileNotFoundError):  # It has been sealed already.
        for entry in _entries_in(root.with_suffix(_OFFERED)):
            file = inside(root, entry.name)
            if _size_so_far(file) != entry.size:
                raise InputError(f"The copy of {file.name} is not whole. Try again.")
            os.utime(file, ns=(entry.modified_ns, entry.modified_ns))
        root.with_suffix(_OFFERED).replace(root.with_suffix(_SEALED))


def put_code(call: PutCode) -> CodePlaces:
    copies = write_copy(call.texts)
    originals = {file: str(original_of(Path(copy))) for file, copy in copies.items()}
    return CodePlaces(copies=copies, originals=originals)


def list_results(job: str) -> Results:
    root = jobs_folder() / job
    files = []
    for path in sorted(root.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
            files.append((path.relative_to(root).as_posix(), path.stat().st_size, checksum))
    return Results(files=files)


def get(call: Get) -> Done:
    with inside(jobs_folder() / call.job, call.name).open("rb") as file:
        file.seek(call.offset)
        return Done(data=file.read(CHUNK_BYTES))


def _size_so_far(path: Path) -> int:
    """Makes the file if it is missing, which is all that an empty file needs."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return 0


def _link_unchanged_files(root: Path, files: list[Entry]) -> None:
    """When data has changed, its other files are shared with the earlier copies."""
    wanted = set(files)
    for earlier in root.parent.glob(f"{root.name[:_SHARED_CHARACTERS]}*{_SEALED}"):
        with suppress(FileNotFoundError):
            unchanged = wanted.intersection(_entries_in(earlier))
            wanted -= unchanged
            for entry in unchanged:
                link = inside(root, entry.name)
                link.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):  # Without a link, the file is sent again.
                    link.hardlink_to(inside(earlier.with_suffix(""), entry.name))


def _entries_in(path: Path) -> list[Entry]:
    return [Entry(*fields) for fields in json.loads(path.read_bytes())]

"""Identifies a dataset strictly enough that a run on it may stand in for a new one.

A run's own fingerprint samples large data, and its definition can never change. This adds what
that leaves out.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from workbench_core.backend.data.dataset import SplitDataset
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.stores import MOST_BYTES_HASHED, MOST_FILES_HASHED
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.whole_runs import DataIdentity


def identify(dataset: SplitDataset) -> DataIdentity:
    digest = hashlib.sha256(dataset.fingerprint.encode())
    if dataset.listing.groups is not None:
        digest.update(repr(list(dataset.listing.groups)).encode())
    files = [*dataset.store.files(), *dataset.targets.files()]
    digest.update(_times_of_unhashed(files))
    if dataset.store.runs_user_code:
        digest.update(_hash_of_every_sample(dataset))
    digest.update("".join(user_code.digests_of(dataset.options.sources)).encode())
    sources = [Path(source) for source in dataset.options.sources]
    folders = [
        str(folder)
        for folder in sorted({file.parent for file in files})
        if not any(folder.is_relative_to(source) for source in sources)
    ]
    return DataIdentity(
        fingerprint=digest.hexdigest(), contents=dataset.fingerprint, folders=folders
    )


def _times_of_unhashed(files: list[Path]) -> bytes:
    """If the fingerprint has not read every file, their modification times stand in."""
    times = []
    total_bytes = 0
    for file in files:
        with suppress(OSError):
            stat = file.stat()
            times.append(stat.st_mtime_ns)
            total_bytes += stat.st_size
    if len(files) <= MOST_FILES_HASHED and total_bytes <= MOST_BYTES_HASHED:
        return b""
    return repr(times).encode()


def _hash_of_every_sample(dataset: SplitDataset) -> bytes:
    """A user's Dataset may read any file, so only its samples can tell that one has changed."""
    digest = hashlib.sha256()
    for index in range(len(dataset.store)):
        with suppress(BadSample):
            sample = dataset.read(index).tobytes()
            # A Dataset with a random generator of its own never repeats, so it cannot be compared.
            if sample != dataset.read(index).tobytes():
                return b""
            digest.update(sample)
    return digest.digest()

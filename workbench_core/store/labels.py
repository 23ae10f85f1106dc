"""Gives a run a name, tags and a note, inside its own file."""

import os
import shutil
from pathlib import Path
from typing import Unpack

import h5py

from workbench_core.errors import InputError
from workbench_core.store import hdf5
from workbench_core.store.contents import RunContents
from workbench_core.store.disk import explain_write_error, replace_file
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.run import read_contents
from workbench_core.store.summary import Labels, labels_of, summary_of
from workbench_core.store.writer import RunWriter


def set_labels(path: Path, **labels: Unpack[Labels]) -> None:
    """Sets any of `name`, `tags` and `note`. A changed copy of the file replaces it."""
    folder = LiveFolder(path)
    if folder.has_writer():
        raise InputError(f"{path.name} is still training. Label it once it has stopped.")
    read_contents(path)  # Refuses a missing or damaged file before the lock makes any folder.
    with RunWriter(path, new=False) as writer:
        contents = read_contents(path)
        contents.facts["labels"] = labels_of(contents) | labels
        try:
            _write_labelled_copy(writer.path, folder.staging, contents)
            replace_file(folder.staging, writer.path)
        except OSError as error:
            folder.staging.unlink(missing_ok=True)
            raise InputError(explain_write_error(error, path)) from None


def _write_labelled_copy(run: Path, copy: Path, contents: RunContents) -> None:
    original = run.stat()
    shutil.copy(run, copy)
    with h5py.File(copy, "r+", locking=False) as file:
        summary = summary_of(contents)
        summary["status"] = file.attrs["status"]  # `interrupted` is shown, but never stored.
        hdf5.replace_fact(file, "labels", labels_of(contents))
        hdf5.replace_fact(file, "summary", summary)
    with copy.open("rb+") as written:
        os.fsync(written.fileno())
    # The run keeps its date, and so its place in a list that is sorted by age.
    os.utime(copy, ns=(original.st_atime_ns, original.st_mtime_ns))

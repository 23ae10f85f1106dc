"""Gives a run a name, tags and a note, inside its own file."""

import os
import shutil
from pathlib import Path
from typing import Any

import h5py

from workbench_core.errors import InputError
from workbench_core.store import hdf5
from workbench_core.store.disk import explain
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.run import read_contents
from workbench_core.store.summary import summary_of
from workbench_core.store.writer import RunWriter


def set_labels(path: Path, **labels: Any) -> None:
    """Any of `name`, `tags` and `note`. A changed copy replaces the file, as always."""
    folder = LiveFolder(path)
    if folder.has_writer():
        raise InputError(f"{path.name} is still training. Label it once it has stopped.")
    read_contents(path)
    with RunWriter(path, new=False) as writer:
        contents, stat = read_contents(path), writer.path.stat()
        contents.facts["labels"] = contents.facts.get("labels", {}) | labels
        try:
            shutil.copy(writer.path, folder.draft)
            with h5py.File(folder.draft, "r+", locking=False) as file:
                hdf5.replace_fact(file, "labels", contents.facts["labels"])
                hdf5.replace_fact(
                    file, "summary", summary_of(contents) | {"status": file.attrs["status"]}
                )
            with folder.draft.open("rb+") as written:
                os.fsync(written.fileno())
            os.utime(folder.draft, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # It keeps its date.
            folder.draft.replace(writer.path)
        except OSError as error:
            folder.draft.unlink(missing_ok=True)
            raise InputError(explain(error, path)) from None

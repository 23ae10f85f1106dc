"""Drops the checkpoints of a run that has ended. They are most of its file."""

import os
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.store import hdf5
from workbench_core.store.checkpoints import list_checkpoints, resulting_weights, weights_path
from workbench_core.store.disk import explain_write_error, replacing_hdf5
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.run import read_contents
from workbench_core.store.writer import RunWriter


def drop_checkpoints(path: Path) -> None:
    """Keeps every record, and a finished run's resulting weights. A smaller file replaces it."""
    with RunWriter(path, new=False):
        contents = read_contents(path)
        try:
            with replacing_hdf5(path.resolve(), LiveFolder(path).staging) as file:
                hdf5.write_contents(file, contents, None)
                if contents.facts["status"] == "finished":
                    with resulting_weights(path) as models:
                        for name, weights in models.items():
                            file.copy(weights, weights_path(name))
        except OSError as error:
            raise InputError(explain_write_error(error, path)) from None
    RunWriter.remove_leftovers(path)


def trim_finished_run(path: Path) -> int:
    """Drops a finished run's checkpoints at the user's wish, and returns the bytes saved."""
    status = read_contents(path).facts["status"]
    if status != "finished":
        raise InputError(
            f"{path.name} has not finished (it is {status}), and needs its checkpoints to go on. "
            "Finish it with 'trickbench resume' first."
        )
    if not list_checkpoints(path):
        return 0
    before = path.stat()
    drop_checkpoints(path)
    # The run keeps its date, and so its place in a list that is sorted by age.
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return before.st_size - path.stat().st_size

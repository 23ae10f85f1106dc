"""Finds and reads a run's checkpoints, inside the run file and beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import h5py

from workbench_core.errors import InputError
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.store import hdf5
from workbench_core.store.live_folder import LiveFolder


@dataclass(frozen=True)
class StoredCheckpoint:
    step: int
    file: Path

    @contextmanager
    def group(self) -> Iterator[h5py.Group]:
        with hdf5.reading(self.file) as file:
            yield file[f"checkpoints/{self.step}"]

    def read(self) -> CheckpointState:
        with self.group() as group:
            return hdf5.read_tree(group)

    def is_sound(self) -> bool:
        try:
            return bool(self.read())
        except InputError:
            return False


def result_in(checkpoint: h5py.Group) -> h5py.Group:
    """The weights that the run hands over, by model. A trick may keep others than it trains."""
    models = checkpoint["result" if checkpoint.get("result") else "models"]
    if not all(isinstance(each, h5py.Group) for each in models.values()):
        raise ValueError(f"{models.name} holds no models")
    return models


def list_checkpoints(run: Path) -> list[StoredCheckpoint]:
    """Oldest first."""
    with hdf5.reading(run) as file:
        places = {int(step): run for step, _ in file["checkpoints"].items()}
        session = hdf5.read_session(file)
    if session:
        places |= LiveFolder(run).checkpoints(session)
    return [StoredCheckpoint(step, places[step]) for step in sorted(places)]


def newest_sound(run: Path) -> tuple[int, CheckpointState | None, list[int]]:
    """The newest checkpoint that reads whole: its step, its state, and the damaged steps above."""
    damaged: list[int] = []
    for checkpoint in reversed(list_checkpoints(run)):
        try:
            return checkpoint.step, checkpoint.read(), damaged
        except InputError:
            damaged.append(checkpoint.step)
    return 0, None, damaged

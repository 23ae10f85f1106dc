"""Finds and reads a run's checkpoints, inside the run file and in its live folder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import h5py

from workbench_core.errors import InputError
from workbench_core.spec.protocol.checkpoint import CheckpointState
from workbench_core.store import hdf5
from workbench_core.store.hdf5_values import read_tree
from workbench_core.store.live_folder import LiveFolder


@dataclass(frozen=True)
class StoredCheckpoint:
    """A checkpoint on disk. `file` is the run file, or a file of its own in the live folder."""

    step: int
    file: Path

    @contextmanager
    def group(self) -> Iterator[h5py.Group]:
        with hdf5.reading(self.file) as file:
            yield file[f"checkpoints/{self.step}"]

    def read(self) -> CheckpointState:
        """Raises `InputError` if any part of it fails its checksum."""
        with self.group() as group:
            return cast(CheckpointState, read_tree(group))

    def is_readable(self) -> bool:
        try:
            return bool(self.read())
        except InputError:
            return False


class ResumePoint(NamedTuple):
    """The checkpoint that a resumed run goes on from."""

    step: int
    state: CheckpointState | None
    """None if no checkpoint can be read, so that the run starts again from step 0."""
    damaged: list[int]
    """The steps of the newer checkpoints, which could not be read."""


def result_in(checkpoint: h5py.Group) -> h5py.Group:
    """The run's resulting weights, by model. Under a trick such as EMA, not the trained ones."""
    models = checkpoint["result" if checkpoint.get("result") else "models"]
    if not all(isinstance(model, h5py.Group) for model in models.values()):
        raise ValueError(f"{models.name} holds no models")
    return models


def weights_path(model: str) -> str:
    """Where in a run file a model's resulting weights are."""
    return "weights" if model == "main" else f"models/{model}/weights"


@contextmanager
def resulting_weights(run: Path) -> Iterator[Mapping[str, h5py.Group]]:
    """Each model's weights at the newest checkpoint, or those that a trimmed run has kept."""
    if checkpoints := list_checkpoints(run):
        with checkpoints[-1].group() as group:
            yield result_in(group)
        return
    with hdf5.reading(run) as file:
        paths = {name: weights_path(name) for name in ("main", *file.get("models", ()))}
        yield {name: file[path] for name, path in paths.items() if path in file}


def list_checkpoints(run: Path) -> list[StoredCheckpoint]:
    """The run's checkpoints, oldest first."""
    with hdf5.reading(run) as file:
        files = {int(step): run for step, _ in file["checkpoints"].items()}
        session = hdf5.read_session(file)
    if session:
        files |= LiveFolder(run).checkpoints(session)
    return [StoredCheckpoint(step, files[step]) for step in sorted(files)]


def newest_readable(run: Path) -> ResumePoint:
    """Reads the newest checkpoint that is not damaged."""
    damaged: list[int] = []
    for checkpoint in reversed(list_checkpoints(run)):
        try:
            return ResumePoint(checkpoint.step, checkpoint.read(), damaged)
        except InputError:
            damaged.append(checkpoint.step)
    return ResumePoint(0, None, damaged)

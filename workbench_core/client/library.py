"""Lists the runs in a folder, and reads single curves, without reading whole runs."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from workbench_core.errors import InputError
from workbench_core.store import hdf5
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.store.summary import summary_of


@dataclass(frozen=True)
class RunSummary:
    path: Path
    modified: float
    name: str
    status: str
    """As `Run.status`, or `unreadable`."""
    steps: int = 0
    seconds: float = 0
    metric: str = ""
    value: float | None = None
    model: str = ""
    tricks: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    note: str = ""
    problem: str = ""

    def matches(self, search: str) -> bool:
        parts = (
            self.name,
            self.path.name,
            self.status,
            self.model,
            self.note,
            *self.tags,
            *self.tricks,
        )
        return all(word in " ".join(parts).lower() for word in search.lower().split())


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[Path, tuple[object, RunSummary]] = {}

    def list(self) -> list[RunSummary]:
        """Newest first. A damaged file is listed as such, and hides nothing else."""
        found: dict[Path, tuple[object, RunSummary]] = {}
        for path in self.folder.glob("*.h5"):
            try:
                stat = path.stat()
            except OSError:
                continue
            identity = stat.st_mtime_ns, stat.st_ino, stat.st_size
            was, known = self._known.get(path, (None, None))
            fresh = known and was == identity and known.status not in ("running", "interrupted")
            found[path] = identity, known if known and fresh else summarise(path, stat.st_mtime)
        self._known = found
        return sorted((summary for _, summary in found.values()), key=lambda each: -each.modified)


def summarise(path: Path, modified: float = 0) -> RunSummary:
    try:
        if (summary := hdf5.peek_summary(path)) and summary["status"] != "running":
            return RunSummary(path, modified, **{k: v for k, v in summary.items() if k in _FIELDS})
        return RunSummary(path, modified, **summary_of(read_contents(path)))  # Behind its journal.
    except (InputError, KeyError, TypeError, ValueError) as error:
        return RunSummary(path, modified, path.stem, "unreadable", problem=str(error))


_FIELDS = RunSummary.__dataclass_fields__.keys() - {"path", "modified"}


@dataclass(frozen=True)
class Curves:
    """What comparing runs needs of one."""

    path: Path
    name: str
    experiment: dict[str, Any]
    names: list[str]
    """Of all its metrics."""
    metrics: dict[str, tuple[np.ndarray, np.ndarray]]
    """Steps and values, of those that were asked for."""
    clock: dict[str, np.ndarray]
    """Some steps, with the `epoch` and the `seconds` at each."""

    def along(self, metric: str, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """By `step`, `epoch` or `seconds`."""
        steps, values = self.metrics[metric]
        return steps if axis == "step" else np.interp(
            steps, self.clock["step"], self.clock[axis]
        ), values


def read_curves(path: Path, wanted: list[str] | None = None) -> Curves:
    with hdf5.reading(path) as file:
        if not (live := hdf5.read_session(file) is not None):
            names = [
                f"{split}/{name}" for split, group in file["metrics"].items() for name in group
            ]
            contents = RunContents(
                hdf5.read_some(file, _FACTS, ["clock", *(f"metrics/{n}" for n in wanted or names)])
            )
    if live:
        names = list((contents := read_contents(path)).under("metrics"))
    facts, progress = contents.facts, contents.facts["progress"]
    table = tomllib.loads(facts["experiment"])
    steps = progress["step"]
    clock = {
        "step": [steps],
        "epoch": [steps / facts["plan"]["steps_per_epoch"]],
        "seconds": [progress.get("seconds", 0)],
    }
    columns = contents.tables["clock"].columns() if "clock" in contents.tables else clock
    metrics = {
        name: (each["step"], each["value"]) for name, each in contents.under("metrics").items()
    }
    name = facts.get("labels", {}).get("name") or table["name"]
    return Curves(
        path,
        name,
        table,
        names,
        metrics,
        {key: np.r_[0, values] for key, values in columns.items()},
    )


_FACTS = ["experiment", "progress", "plan", "labels"]


def is_run(path: Path) -> bool:
    """Tells a run from an HDF5 file of data."""
    try:
        with hdf5.reading(path):
            return True
    except InputError:
        return False

"""Lists the runs in a folder without reading their curves."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.store import hdf5
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower


@dataclass(frozen=True)
class RunSummary:
    path: Path
    modified: float
    name: str
    status: str
    """As `Run.status`, or `unreadable`."""
    steps: int = 0
    metric: str = ""
    value: float | None = None
    problem: str = ""


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[Path, RunSummary] = {}

    def list(self) -> list[RunSummary]:
        """Newest first. A damaged file is listed as such, and hides nothing else."""
        found = {}
        for path in self.folder.glob("*.h5"):
            try:
                modified = path.stat().st_mtime
            except OSError:
                continue
            known = self._known.get(path)
            fresh = known and known.modified == modified and known.status != "running"
            found[path] = known if known and fresh else _summarise(path, modified)
        self._known = found
        return sorted(found.values(), key=lambda summary: -summary.modified)


def _summarise(path: Path, modified: float) -> RunSummary:
    try:
        with hdf5.reading(path) as file:
            facts = {
                n: hdf5.read_fact(file, n) for n in ("experiment", "status", "plan", "progress")
            }
            name, metric = tomllib.loads(facts["experiment"])["name"], facts["plan"]["main_metric"]
            values = file.get(f"metrics/{metric}/value")
            value = None if values is None else float(values[-1])
        if facts["status"] == "running":  # The file is behind its journal.
            run = RunContents(Follower(path).poll())
            facts = run.facts
            if table := run.tables.get(f"metrics/{metric}"):
                value = float(table["value"][-1])
    except InputError as error:
        return RunSummary(path, modified, path.stem, "unreadable", problem=str(error))
    steps = facts["progress"]["step"]
    return RunSummary(path, modified, name, facts["status"], steps, metric, value)


def is_run(path: Path) -> bool:
    """Tells a run from an HDF5 file of data."""
    try:
        with hdf5.reading(path):
            return True
    except InputError:
        return False

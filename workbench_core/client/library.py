"""Lists the runs in a folder, and reads single curves, without reading whole runs."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from workbench_core.client.run_settings import Settings, parse_settings_of_run
from workbench_core.errors import InputError
from workbench_core.store import hdf5
from workbench_core.store.contents import RunContents
from workbench_core.store.run import read_contents
from workbench_core.store.summary import labels_of, summary_of


@dataclass(frozen=True)
class RunSummary:
    """One row in a list of runs. `runs --json` prints a list of these.

    The fields from `name` to `note` are those of the `Summary` that the run file stores.
    """

    path: Path
    modified: float
    name: str
    status: str
    """The value of `Run.status`, or `unreadable` for a damaged file."""
    steps: int = 0
    seconds: float = 0
    metric: str = ""
    value: float | None = None
    model: str = ""
    tricks: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    note: str = ""
    problem: str = ""
    """Why the file is unreadable, if it is."""
    settings: Settings = field(default_factory=dict)
    """Every setting of its experiment, by its dotted key. Of a watched run, those it was given."""

    def matches(self, search: str) -> bool:
        """Whether every word of `search` occurs somewhere in the run's texts, in any case."""
        texts = [self.name, self.path.name, self.status, self.model, self.note]
        searched = " ".join(texts + self.tags + self.tricks).lower()
        return all(word in searched for word in search.lower().split())


class Library:
    """The runs in one folder. It remembers them, and reads a file again only if it may differ."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cache: dict[tuple[Path, int, int, int], RunSummary] = {}

    def list(self) -> list[RunSummary]:
        """All runs, newest first. A damaged file is listed too, as `unreadable`."""
        found = {}
        for path in self.folder.glob("*.h5"):
            try:
                stat = path.stat()
            except OSError:
                continue
            identity = path, stat.st_mtime_ns, stat.st_ino, stat.st_size
            summary = self._cache.get(identity)
            # A run with a live folder can change while its file stays the same.
            if summary is None or summary.status in ("running", "interrupted", "detached"):
                summary = summarise(path, stat.st_mtime)
            found[identity] = summary
        self._cache = found
        return sorted(found.values(), key=lambda summary: -summary.modified)


def summarise(path: Path, modified: float = 0) -> RunSummary:
    """Reads one run's summary. A file that cannot be read gets the status `unreadable`."""
    try:
        summary, experiment = hdf5.peek_summary(path) or (None, "")
        if summary is None or summary["status"] == "running":  # The journal holds newer records.
            contents = read_contents(path)
            summary, experiment = summary_of(contents), contents.facts["experiment"]
        return RunSummary(path, modified, **summary, settings=parse_settings_of_run(experiment))
    except (InputError, KeyError, TypeError, ValueError) as error:
        return RunSummary(path, modified, path.stem, "unreadable", problem=str(error))


@dataclass(frozen=True)
class Curves:
    """The part of a run that is needed to compare it with others."""

    path: Path
    name: str
    experiment: dict[str, Any]
    """The experiment's TOML table."""
    names: list[str]
    """The names of all of the run's metrics."""
    metrics: dict[str, tuple[np.ndarray, np.ndarray]]
    """The steps and the values of each metric that was read."""
    clock: dict[str, np.ndarray]
    """The columns `step`, `epoch` and `seconds`, sampled now and then from step 0 on."""

    def along(self, metric: str, axis: str) -> tuple[np.ndarray, np.ndarray]:
        """A metric's x and y values, where `axis` is `step`, `epoch` or `seconds`."""
        steps, values = self.metrics[metric]
        if axis == "step":
            return steps, values
        known = np.isfinite(self.clock[axis])
        if not known[1:].any():
            raise InputError(
                f"'{self.name}' was watched, and its loop logged no epochs. Draw by step or by "
                "time, or pass epoch= to watcher.log."
            )
        return np.interp(steps, self.clock["step"][known], self.clock[axis][known]), values


def read_curves(path: Path, wanted: list[str] | None = None) -> Curves:
    """Reads the `wanted` metrics, or all of them. A run that has a journal is read in full."""
    contents, names = _read_metrics(path, wanted)
    return replace(curves_of(path, contents), names=names)


def curves_of(path: Path, contents: RunContents) -> Curves:
    """The curves of a run that has been read already."""
    experiment = tomllib.loads(contents.facts["experiment"])
    metrics = {}
    for metric, table in contents.under("metrics").items():
        metrics[metric] = table["step"], table["value"]
    name = labels_of(contents).get("name") or experiment["name"]
    return Curves(path, name, experiment, list(metrics), metrics, _clock_of(contents))


def _read_metrics(path: Path, wanted: list[str] | None) -> tuple[RunContents, list[str]]:
    """As little of the run as holds the wanted metrics, and the names of all its metrics."""
    with hdf5.reading(path) as file:
        if hdf5.read_session(file) is None:
            names = hdf5.table_names(file["metrics"])
            facts = ["experiment", "progress", "plan", "labels"]
            tables = ["clock", *(f"metrics/{name}" for name in wanted or ())]
            if not wanted:
                tables.append("metrics")
            return RunContents(hdf5.read_selected(file, facts, tables)), names
    contents = read_contents(path)
    return contents, list(contents.under("metrics"))


def _clock_of(contents: RunContents) -> dict[str, np.ndarray]:
    if "clock" in contents.tables:
        columns = contents.tables["clock"].columns()
    else:  # Without that table, a straight line to the run's last step has to do.
        progress = contents.facts["progress"]
        steps_per_epoch = contents.facts["plan"]["steps_per_epoch"] or np.nan  # 0 if it is watched.
        columns = {
            "step": np.array([progress["step"]]),
            "epoch": np.array([progress["step"] / steps_per_epoch]),
            "seconds": np.array([progress.get("seconds", 0)]),
        }
    return {name: np.r_[0, values] for name, values in columns.items()}


def is_run(path: Path) -> bool:
    """Whether the file is a run, and not, for example, an HDF5 file of data."""
    try:
        with hdf5.reading(path):
            return True
    except InputError:
        return False

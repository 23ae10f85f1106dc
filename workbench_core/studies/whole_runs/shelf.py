"""Names each whole run by all that decides its result, and finds one that was trained before."""

import math
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.remedies import DIVERGED
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.contents import RunContents
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.outputs import creating
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import Part, SampleScores, read_sample_scores
from workbench_core.store.ticket import host_of
from workbench_core.studies.saved.origin import Origin, hash_of

_KEY_LENGTH = 20
_TIMED = "-timed"


@dataclass(frozen=True)
class WholeRun:
    """A finished run in a study's folder."""

    path: Path
    reused: bool
    """Whether it was there already, and did not have to be trained."""
    contents: RunContents


@dataclass(frozen=True)
class WantedRun:
    """A whole run that a study needs, whether or not it has been trained."""

    experiment: Experiment
    origin: Origin
    timed: bool
    """Whether it must have had the machine to itself, so that its clock can be trusted."""
    folder: Path
    """The study's folder. The folders of all other studies lie beside it."""

    @cached_property
    def key(self) -> str:
        """A hash of everything that decides the run's result."""
        return hash_of([_essence(self.experiment), self.origin.model_dump()])[:_KEY_LENGTH]

    @property
    def _ending(self) -> str:
        return f"-{self.key}{_TIMED if self.timed else ''}.h5"

    @cached_property
    def path(self) -> Path:
        """Where this study trains it."""
        for begun in self.folder.glob(f"*{self._ending}"):
            return begun
        slug = re.sub(r"\W+", "-", self.experiment.name.lower()).strip("-")[:40] or "run"
        return self.folder / f"{slug}{self._ending}"

    def find(self) -> tuple[Path, RunContents] | None:
        """A run of any study, this one first, that has finished or has diverged."""
        for path in self._candidates():
            contents = self.read(path)
            if contents is not None and has_result(contents):
                with suppress(InputError):
                    # Until its checkpoints are dropped, its own study has not yet accepted it.
                    if not list_checkpoints(path):
                        return path, contents
        return None

    def _candidates(self) -> Iterator[Path]:
        pattern = f"*{self._ending}" if self.timed else f"*-{self.key}*.h5"
        yield from sorted(self.folder.glob(pattern))
        yield from sorted(self.folder.parent.glob(f"*/{pattern}"))

    def read(self, path: Path) -> RunContents | None:
        """None if the file is missing or damaged, or if someone has steered the run."""
        with suppress(InputError):
            contents = read_contents(path)
            if _essence(experiment_of(contents.facts)) == _essence(self.experiment):
                return contents
        return None

    def take(self) -> WholeRun | RunFailed | None:
        """Brings what `find` finds into this study's folder."""
        if host_of(self.path):  # This study's own must come home, or it would be left there.
            return None
        found = self.find()
        if found is None:
            return None
        source, contents = found
        path = source
        if source.parent != self.folder:
            path = self.folder / source.name
            self.discard()
            with creating(path, replace=True) as temporary:
                try:
                    os.link(source, temporary)
                except OSError:  # Some file systems have no hard links.
                    shutil.copy(source, temporary)
        return outcome_of(path, contents, reused=True)

    def discard(self) -> None:
        """Clears `path`. A file that is not this run is the user's work, and is only renamed."""
        if self.path.exists() and self.read(self.path) is None:
            aside = self.path.with_name(f"set-aside-{secrets.token_hex(4)}.h5")
            with suppress(OSError):
                LiveFolder(self.path).path.rename(LiveFolder(aside).path)
            self.path.rename(aside)
        self.path.unlink(missing_ok=True)
        shutil.rmtree(LiveFolder(self.path).path, ignore_errors=True)


def has_result(contents: RunContents) -> bool:
    """Diverging is a result, and would happen again. Any other failure might not."""
    if contents.facts["status"] == "failed":
        return DIVERGED in contents.facts.get("error", "")
    return bool(contents.facts["status"] == "finished")


def outcome_of(path: Path, contents: RunContents, reused: bool) -> WholeRun | RunFailed:
    if contents.facts["status"] == "failed":
        return RunFailed(contents.facts["error"])
    return WholeRun(path, reused, contents)


def scores_of(run: WholeRun | RunFailed, part: Part) -> SampleScores | RunFailed:
    """A run that has no usable score on those samples counts as one that failed."""
    if isinstance(run, RunFailed):
        return run
    scores = read_sample_scores(run.contents, part)
    if scores is None:
        return RunFailed("No validation sample was left to score it on. Raise data.validation.")
    if not math.isfinite(scores.score):
        return RunFailed("Its validation score is not a finite number.")
    return scores


def _essence(experiment: Experiment) -> str:
    """The experiment without what cannot change its result, or what its origin says better."""
    table = experiment.to_table()
    del table["name"]
    for key in ("device", "threads", "checkpoint_seconds", "keep_checkpoints"):
        del table["train"][key]
    return hash_of(table)

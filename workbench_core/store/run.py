"""A run as a reader sees it, whether it is finished, live or was killed."""

import os
import re
from datetime import datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NotRequired, TypedDict

import numpy as np

from workbench_core.errors import InputError
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.catalog.trick_results import TrickStatus
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import experiment_of
from workbench_core.spec.experiment.formatting import describe_metric, metric_title
from workbench_core.spec.experiment.live import LiveRecord
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.experiment.own_code.record import GitState
from workbench_core.spec.experiment.watched import WatchedScript, watched_script
from workbench_core.spec.protocol.facts import RunEnvironment, SkippedSamples
from workbench_core.store.checkpoints import resulting_weights
from workbench_core.store.contents import RunContents
from workbench_core.store.follower import Follower
from workbench_core.store.hdf5_values import read_array
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.store.summary import final_score


class LoaderFacts(TypedDict):
    """The loader that a run used."""

    name: str
    reason: str
    """Why it was chosen."""
    notes: list[str]
    """How it worked."""
    on_device: NotRequired[bool]
    """Whether the data lived on the GPU. Runs of earlier releases do not say."""
    placement: NotRequired[str]
    """The sentence that says so, and why."""


class Run:
    """The run as it stood when it was opened. Get one from `open_run`."""

    def __init__(self, path: Path, contents: RunContents) -> None:
        self.path = path
        self._contents = contents

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.status}, {self.steps} steps>"

    @property
    def status(self) -> str:
        """`running`, `finished`, `stopped`, `failed`, or `interrupted` if its writer died.

        A run is `detached` while it is on a host, and nothing on this machine follows it.
        """
        return str(self._contents.facts["status"])

    @property
    def steps(self) -> int:
        """How many optimizer steps the run has taken."""
        return int(self._contents.facts.get("progress", {}).get("step", 0))

    @property
    def experiment(self) -> Experiment:
        """The run's experiment, with every default filled in. A watched run has none."""
        return experiment_of(self._contents.facts)

    @property
    def watched(self) -> WatchedScript | None:
        """For a run of `tb.watch`: its `script`, that script's `arguments`, and the `model`."""
        return watched_script(self._contents.facts)

    @property
    def environment(self) -> RunEnvironment:
        """The versions and the hardware that the run began on."""
        return self._contents.facts["environment"].copy()

    @property
    def files(self) -> dict[str, str]:
        """The text of each Python file of the user's that the run imported, by its path."""
        return dict(self._contents.facts.get("files", {}))

    @property
    def git(self) -> GitState | None:
        """The `folder` and `commit` of that code's repository, and whether it was `clean`."""
        return self._contents.facts.get("git")

    @property
    def classes(self) -> list[str]:
        """The names of the classes. Empty if the task has none."""
        return list(self._contents.facts["plan"]["classes"])

    @property
    def samples(self) -> dict[str, int]:
        """How many samples each split has."""
        return dict(self._contents.facts["plan"]["samples"])

    @property
    def normalisation(self) -> tuple[list[float], list[float]] | None:
        """The mean and standard deviation of each channel or column, if inputs were normalised."""
        scaling = self._contents.facts["plan"]["scaling"]
        return (list(scaling["mean"]), list(scaling["std"])) if scaling else None

    @property
    def metrics(self) -> dict[str, float]:
        """The last value of each metric."""
        tables = self._contents.under("metrics")
        return {name: float(tables[name]["value"][-1]) for name in sorted(tables)}

    @property
    def score(self) -> float | None:
        """The main metric of the resulting weights. If half is held back, on that half."""
        return final_score(self._contents)

    @property
    def score_note(self) -> str:
        """What a reader must know of a finished run's `score`. For most runs it is empty."""
        if self.status != "finished" or self.score is None or self.watched:
            return ""
        experiment = self.experiment
        held_back = read_sample_scores(self._contents, "held_back")
        if experiment.data.hold_back and held_back is not None:
            samples = f"{len(held_back.samples):,} held-back samples"
            if group_by := experiment.data.group_by:
                samples += f", from {len(np.unique(held_back.groups)):,} of the {group_by} groups"
            return (
                f"Scored on {samples}. The val scores are those of the other half of the "
                "validation split."
            )
        if chooses_on_validation(experiment):
            return (
                "This score is optimistic, since the same samples helped to choose the weights. "
                "For an unbiased one, train with data.hold_back = true."
            )
        return ""

    @property
    def tricks(self) -> dict[str, TrickStatus]:
        """For each trick: `requested`, `effective` and `evidence`."""
        return dict(self._contents.facts.get("tricks", {}))

    @property
    def warnings(self) -> list[str]:
        """Each warning that the run gave, oldest first."""
        return self._contents.events("warning")

    @property
    def loader(self) -> LoaderFacts:
        """The loader's `name`, the `reason` for it, and `notes` on how it worked."""
        return self._contents.facts["plan"]["loader"].copy()

    @property
    def skipped(self) -> SkippedSamples:
        """The `count` of unreadable samples, and the first thousand `samples`."""
        return self._contents.facts.get("skipped", {"count": 0, "samples": []}).copy()

    @property
    def error(self) -> str | None:
        """Why the run failed, if it did."""
        return self._contents.facts.get("error") if self.status == "failed" else None

    @property
    def live_code(self) -> dict[str, str]:
        """The text of the classes, functions and files behind the run's live objects, by name."""
        records: dict[str, LiveRecord] = self._contents.facts.get("live", {})
        texts = {name: text for each in records.values() for name, text in each["code"].items()}
        return texts | self.files if records else {}

    def curve(self, metric: str) -> tuple[np.ndarray, np.ndarray]:
        """Every point of a metric such as `train/loss`, as steps and values."""
        tables = self._contents.under("metrics")
        if metric not in tables:
            raise InputError(f"This run has no metric '{metric}'. It has: {', '.join(tables)}.")
        return tables[metric]["step"], tables[metric]["value"]

    def weights(self, model: str = "main") -> dict[str, np.ndarray]:
        """The model's `state_dict` at the newest checkpoint: for a finished run, the final one.

        Under `ema` or `best_weights`, these are the averaged or the best ones.
        """
        with resulting_weights(self.path) as models:
            if not models:
                advice = "Its script has not saved any." if self.watched else "Resume it first."
                raise InputError(f"{self.path} has no checkpoint yet. {advice}")
            if model not in models:
                raise InputError(f"This run has no model '{model}'. It has: {', '.join(models)}.")
            weights = models[model]
            return {key: read_array(weights, key) for key in weights}

    def model(
        self,
        name: str | None = None,
        *,
        into: object = None,
        trust: bool = False,
        code: CodeChoice | None = None,
    ) -> Any:
        """A `torch.nn.Module` with the run's `weights`, in eval mode. It needs no data.

        `name` chooses among several models; the default is the first. `trust` lets the Python
        files that the run names run, and `code` chooses their "stored" or "current" text if they
        have changed. With `into`, that module is given the weights and returned. A watched run
        needs that, and so does a live model that another process trained.

        It is the bare network: resize its inputs and apply `normalisation`, or use `tb.predict`.
        Under the trick `tta`, it averages the network's logits, and holds that as `.model`.
        """
        # The store never imports torch, since the window uses it.
        module_of = resolve_name("workbench_core.backend.inference.modules:module_of")
        return module_of(self, name, into, trust, code)


def describe_score(run: Run) -> str:
    """The run's score with its note, or nothing if it needs no note."""
    score, note = run.score, run.score_note
    if score is None or not note:
        return ""
    metric = TASKS.get(run.experiment.task).main_metric
    return f"{metric_title(metric)} {describe_metric(metric, score)}. {note}"


def open_run(path: str | os.PathLike[str]) -> Run:
    """Reads a run file, and whatever its writer has recorded beside it. It changes nothing."""
    return Run(Path(path), read_contents(Path(path)))


def read_contents(path: Path) -> RunContents:
    """All tables and facts of a run, including those that are still in its journal."""
    return RunContents(Follower(path).poll())


def new_run_path(folder: Path, name: str) -> Path:
    """An unused path in `folder`, from the experiment's name and the time."""
    slug = re.sub(r"\W+", "-", name.lower()).strip("-")[:40] or "run"
    stem = f"{slug}-{datetime.now():%Y%m%d-%H%M%S}"
    path = folder / f"{stem}.h5"
    count = 1
    while path.exists() or LiveFolder(path).path.exists():
        count += 1
        path = folder / f"{stem}-{count}.h5"
    return path

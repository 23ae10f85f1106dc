"""Training and resuming. Both use a worker, so the caller's random state is left alone."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.client.live import Collate, LiveData, LiveModel, live_experiment, live_run
from workbench_core.client.worker import Worker
from workbench_core.locations import user_folder
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment
from workbench_core.store.places import Places
from workbench_core.store.run import Run, new_run_path, open_run, read_contents


def train(
    experiment: Experiment | str | os.PathLike[str] = "starter",
    settings: Mapping[str, Any] | None = None,
    *,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    out: str | os.PathLike[str] | None = None,
    trust: bool = False,
) -> Run:
    """Trains an experiment, a TOML file or a template, and returns the run.

    `settings` changes dotted keys, such as `{"train.lr": 0.01}`. `out` must not exist; the
    default is a new file in the runs folder. `trust` lets the Python files that the experiment
    names run. Raises `InputError` or `RunFailed`.

    `model` is an `nn.Module`, a copy of which is trained from its present weights, or a class or
    function that makes one. `data` is a Dataset, a DataLoader, or `{"train": ..., "val": ...}`,
    and `collate` joins its samples into a batch.
    """
    if not isinstance(experiment, Experiment):
        experiment = load_experiment(experiment)
    with live_experiment(experiment, settings, model=model, data=data, collate=collate) as ready:
        if trust:
            user_code.trust(ready.python_files())
        path = new_run_path(user_folder("runs"), ready.name) if out is None else Path(out)
        Worker().train_to_end(path, ready)
    return open_run(path)


def resume(
    path: str | os.PathLike[str],
    *,
    trust: bool = False,
    model: LiveModel | None = None,
    data: LiveData | None = None,
    collate: Collate | None = None,
    device: str | None = None,
) -> Run:
    """Trains a stopped or killed run to its end, and returns it.

    `trust` lets the Python files that its experiment names run. `data` names the place of data
    that has moved, or one for each source. `device` replaces the device that it trained on.
    A run that was given a live `model`, `data` or `collate` must be given them again.
    """
    with live_run(path, model=model, data=data, collate=collate, resuming=True) as places:
        if trust:
            experiment = Places(read_contents(Path(path)).facts, Path(path), places).experiment()
            user_code.trust(file for file in experiment.python_files() if file.is_file())
        Worker().train_to_end(Path(path), None, data=places, device=device)
    return open_run(path)

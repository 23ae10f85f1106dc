"""The Python API. Training happens in a worker, so the caller's random state is left alone."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench_core.client.worker import Worker
from workbench_core.locations import user_folder
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import load_experiment
from workbench_core.store.run import Run, new_run_path, open_run


def train(
    experiment: Experiment | str | os.PathLike[str] = "starter",
    settings: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    trust: bool = False,
) -> Run:
    """Trains an experiment, a TOML file or a template, and returns the run.

    `settings` changes dotted keys, such as `{"train.lr": 0.01}`. `out` must not exist; the
    default is a new file in the runs folder. `trust` lets the Python files that the experiment
    names run. Raises `InputError` or `RunFailed`.
    """
    if not isinstance(experiment, Experiment):
        experiment = load_experiment(experiment)
    experiment = experiment.with_values(settings or {})
    if trust:
        user_code.trust(experiment.python_files())
    path = new_run_path(user_folder("runs"), experiment.name) if out is None else Path(out)
    Worker().train_to_end(path, experiment)
    return open_run(path)


def resume(path: str | os.PathLike[str], *, trust: bool = False) -> Run:
    """Trains a stopped or killed run to its end, and returns it.

    `trust` lets the Python files that its experiment names run.
    """
    if trust:
        user_code.trust(open_run(path).experiment.python_files())
    Worker().train_to_end(Path(path), None)
    return open_run(path)

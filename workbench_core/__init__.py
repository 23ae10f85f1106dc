"""Trickbench without its window. Its public API is `__all__`, and Lightning's `WatchCallback`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from workbench_core.errors import InputError, RunFailed, TrickbenchError
from workbench_core.version import __version__

if TYPE_CHECKING:
    from workbench_core.api.training import resume, train
    from workbench_core.backend.watching.lightning_callback import WatchCallback as WatchCallback
    from workbench_core.backend.watching.watcher import Watcher, watch
    from workbench_core.spec.experiment.experiment import Experiment
    from workbench_core.spec.experiment.files import load_experiment
    from workbench_core.store.run import Run, open_run

__all__ = [
    "Experiment",
    "InputError",
    "Run",
    "RunFailed",
    "TrickbenchError",
    "Watcher",
    "__version__",
    "load_experiment",
    "open_run",
    "resume",
    "train",
    "watch",
]

# Imported on first use, so that a worker can lower its priority before any library starts threads.
_MODULES = {
    "Experiment": "spec.experiment.experiment",
    "Run": "store.run",
    "WatchCallback": "backend.watching.lightning_callback",  # It needs the `lightning` extra.
    "Watcher": "backend.watching.watcher",
    "load_experiment": "spec.experiment.files",
    "open_run": "store.run",
    "resume": "api.training",
    "train": "api.training",
    "watch": "backend.watching.watcher",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench_core' has no attribute '{name}'")
    return resolve_name(f"workbench_core.{_MODULES[name]}:{name}")

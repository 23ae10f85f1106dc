"""Trickbench without its window. Its public API is `__all__`, and Lightning's `WatchCallback`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from workbench_core.errors import InputError, RunFailed, TrickbenchError
from workbench_core.version import __version__

if TYPE_CHECKING:
    from workbench_core.api.answers import tally
    from workbench_core.api.calls import Stopped
    from workbench_core.api.explaining import explain, feature_importance
    from workbench_core.api.exporting import export
    from workbench_core.api.inference import evaluate, predict
    from workbench_core.api.labels import duplicates, suspects
    from workbench_core.api.reproducing import reproduce
    from workbench_core.api.results.evaluation import Evaluation
    from workbench_core.api.results.explaining import FeatureImportance, HeatMap
    from workbench_core.api.results.folds import CrossValidation
    from workbench_core.api.results.labels import Duplicates, Suspects
    from workbench_core.api.results.predictions import Predictions
    from workbench_core.api.results.reproduction import Reproduction
    from workbench_core.api.results.sweeps import Sweep
    from workbench_core.api.results.tally import Tally
    from workbench_core.api.results.verdicts import Ablation, Verdict
    from workbench_core.api.run import Curve, Run, diagnose, open_run
    from workbench_core.api.saved_studies import open_study, resume_study
    from workbench_core.api.sweeps import sweep
    from workbench_core.api.training import resume, train
    from workbench_core.api.verdicts import ablate, cross_validate, judge, verdict
    from workbench_core.backend.watching.lightning_callback import WatchCallback as WatchCallback
    from workbench_core.backend.watching.watcher import Watcher, watch
    from workbench_core.diagnosis.finding import Finding
    from workbench_core.spec.experiment.experiment import Experiment
    from workbench_core.spec.experiment.files import load_experiment

__all__ = [
    "Ablation",
    "CrossValidation",
    "Curve",
    "Duplicates",
    "Evaluation",
    "Experiment",
    "FeatureImportance",
    "Finding",
    "HeatMap",
    "InputError",
    "Predictions",
    "Reproduction",
    "Run",
    "RunFailed",
    "Stopped",
    "Suspects",
    "Sweep",
    "Tally",
    "TrickbenchError",
    "Verdict",
    "Watcher",
    "__version__",
    "ablate",
    "cross_validate",
    "diagnose",
    "duplicates",
    "evaluate",
    "explain",
    "export",
    "feature_importance",
    "judge",
    "load_experiment",
    "open_run",
    "open_study",
    "predict",
    "reproduce",
    "resume",
    "resume_study",
    "suspects",
    "sweep",
    "tally",
    "train",
    "verdict",
    "watch",
]

# Imported on first use, so that a worker can lower its priority before any library starts threads.
_MODULES = {
    "Ablation": "api.results.verdicts",
    "CrossValidation": "api.results.folds",
    "Curve": "api.run",
    "Duplicates": "api.results.labels",
    "Evaluation": "api.results.evaluation",
    "Experiment": "spec.experiment.experiment",
    "Finding": "diagnosis.finding",
    "FeatureImportance": "api.results.explaining",
    "HeatMap": "api.results.explaining",
    "Predictions": "api.results.predictions",
    "Reproduction": "api.results.reproduction",
    "Run": "api.run",
    "Stopped": "api.calls",
    "Suspects": "api.results.labels",
    "Sweep": "api.results.sweeps",
    "Tally": "api.results.tally",
    "Verdict": "api.results.verdicts",
    "WatchCallback": "backend.watching.lightning_callback",  # It needs the `lightning` extra.
    "Watcher": "backend.watching.watcher",
    "ablate": "api.verdicts",
    "cross_validate": "api.verdicts",
    "diagnose": "api.run",
    "duplicates": "api.labels",
    "evaluate": "api.inference",
    "explain": "api.explaining",
    "export": "api.exporting",
    "feature_importance": "api.explaining",
    "judge": "api.verdicts",
    "load_experiment": "spec.experiment.files",
    "open_run": "api.run",
    "open_study": "api.saved_studies",
    "predict": "api.inference",
    "reproduce": "api.reproducing",
    "resume": "api.training",
    "resume_study": "api.saved_studies",
    "suspects": "api.labels",
    "sweep": "api.sweeps",
    "tally": "api.answers",
    "train": "api.training",
    "verdict": "api.verdicts",
    "watch": "backend.watching.watcher",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench_core' has no attribute '{name}'")
    return resolve_name(f"workbench_core.{_MODULES[name]}:{name}")


def __dir__() -> list[str]:
    """Lets a notebook complete the names that have not been imported yet."""
    return sorted({*globals(), *__all__})

"""Turns what a command or a Python call was given into the settings of a verdict."""

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies.verdicts.target import parse_target


def choose_settings(
    experiment: Experiment,
    seeds: int | None,
    quick: bool,
    tune_rate: bool,
    only: str | None,
    folds: int | None,
    target: str | float | None,
    equal: str | None,
) -> tuple[VerdictSettings, list[str]]:
    """The settings, and a warning for each choice that has no effect on them."""
    warnings = []
    if tune_rate and (quick or only == "speed"):
        warnings.append("--tune-lr has no effect, since no whole run is trained.")
        tune_rate = False
    given = {
        "quick": quick,
        "tune_rate": tune_rate,
        "only": only,
        "folds": folds,
        "target": None if target is None else parse_target(str(target), experiment),
        "equal": equal,
    }
    settings = VerdictSettings.model_validate(given)
    if seeds is None:
        return settings, warnings
    if not settings.measures_quality:
        warnings.append("--seeds has no effect, since no whole run is trained.")
        return settings, warnings
    return settings.changed(seeds=seeds), warnings

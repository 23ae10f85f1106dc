"""Turns what a command or a Python call was given into the settings of a verdict."""

from collections.abc import Mapping

from pydantic import JsonValue

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.studies.verdicts.learning_rate import is_between_optimizers
from workbench_core.studies.verdicts.target import parse_target


def choose_settings(
    experiment: Experiment,
    seeds: int | None,
    quick: bool,
    tune_rate: bool | None,
    only: str | None,
    folds: int | None,
    target: str | float | None,
    equal: str | None,
    tried: Mapping[str, JsonValue] | None = None,
) -> tuple[VerdictSettings, list[str]]:
    """The settings, and a warning for each choice that has no effect on them.

    If `tune_rate` is None, the rates are tuned when `tried` is a change of optimizer.
    """
    warnings = []
    trains = not quick and only != "speed"
    if tune_rate is None:
        tune_rate = trains and is_between_optimizers(experiment, tried or {})
    if tune_rate and not trains:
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

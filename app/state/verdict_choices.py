"""What the user has chosen in the form for verdicts, which may not yet be valid."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.protocol.verdict_settings import DEFAULT_SEEDS, VerdictSettings
from workbench_core.studies.verdicts.learning_rate import is_between_optimizers
from workbench_core.studies.verdicts.target import parse_target

Measure = Literal["all", "quality", "speed", "quick"]

_LABELS_OF_FLAGS = {
    "--better": "'Better'",
    "--equal time": "'Equal time'",
    "--folds": "'Folds'",
    "--only quality": "'Only quality'",
    "--only speed": "'Only speed and memory'",
    "--order": "The order",
    "--quick": "'Quick'",
    "--seeds": "'Seeds'",
    "--target": "'Target score'",
    "--tune-lr": "'Tune each rate'",
    "--warm-up": "'Warm up'",
}


@dataclass(frozen=True)
class VerdictChoices:
    """They apply to every verdict and ablation that the window is asked for."""

    seeds: int = DEFAULT_SEEDS
    measure: Measure = "all"
    folds: int | None = None
    target: str = ""
    """As it was typed, such as `90%`."""
    equal_time: bool = False
    tune_rate: bool = False
    tune_between_optimizers: bool = True

    def settings_for(self, experiment: Experiment) -> VerdictSettings:
        """Raises `InputError` if the choices do not go together, or do not suit the experiment."""
        return VerdictSettings(
            seeds=self.seeds,
            quick=self.measure == "quick",
            only=self.measure if self.measure in ("quality", "speed") else None,
            folds=self.folds,
            target=parse_target(self.target, experiment) if self.target else None,
            equal="time" if self.equal_time else None,
            tune_rate=self.tune_rate,
        )

    def settings_for_change(
        self, experiment: Experiment, tried: Mapping[str, JsonValue]
    ) -> VerdictSettings:
        settings = self.settings_for(experiment)
        may_tune = self.tune_between_optimizers and settings.measures_quality
        if may_tune and is_between_optimizers(experiment, tried):
            return settings.changed(tune_rate=True)
        return settings


def describe_settings(settings: VerdictSettings) -> list[str]:
    """A few words on each setting that is not the default, other than the number of seeds."""
    words = []
    if settings.quick:
        words.append("quick")
    if settings.only:
        words.append(f"only {settings.only}")
    if settings.folds:
        words.append(f"{settings.folds} folds")
    if settings.target is not None:
        words.append(f"target {settings.target:g}")
    if settings.equal:
        words.append("equal time")
    if settings.tune_rate:
        words.append("tuned rates")
    return words


def in_the_forms_words(message: str) -> str:
    """A study's refusals name the command line's flags, where the window has labels.

    Any lines after the first quote the user's own command or its output, and are left alone.
    """
    sentences, newline, quoted = message.partition("\n")
    for flag, label in _LABELS_OF_FLAGS.items():
        sentences = sentences.replace(flag, label)
    return sentences + newline + quoted

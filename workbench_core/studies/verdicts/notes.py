"""The sentences that qualify a verdict's quality, so that it is not read as more than it is."""

from collections.abc import Sequence

from workbench_core.spec.catalog.trick_queries import replaces_learning_rate
from workbench_core.spec.protocol.training import TrialResult
from workbench_core.spec.protocol.verdicts import Quality
from workbench_core.studies.verdicts.arms import Arms
from workbench_core.studies.whole_runs.shelf import WholeRun

TIMING_WAITS = "Speed and memory are not measured yet: they wait until the machine is quiet."

_KEYS_THAT_CHANGE_WHAT_IS_SCORED = (
    "data.source",
    "data.label_column",
    "data.corrections",
    "data.image_size",
    "data.resize",
    "data.interpolation",
    "data.crop_share",
    "data.channels",
    "data.pixel_range",
    "data.mask_files",
    "data.mask_values",
    "data.mask_others",
    "data.ignore_index",
    "data.mask_frame",
    "data.vocabulary",
    "data.max_tokens",
    "data.tokenizer",
    "data.context",
    "data.text_column",
)


def on_samples_and_seeds(arms: Arms, quality: Quality) -> list[str]:
    notes = []
    if quality.held_back:
        notes.append(
            "Choices were made on one half of the validation samples, and both arms are scored on "
            "the other half."
        )
    if quality.same_samples is False:
        notes.append("The arms are scored on different validation samples.")
    for key in _KEYS_THAT_CHANGE_WHAT_IS_SCORED:
        if key in arms.changed_keys:
            notes.append(f"{key} applies to validation too, so each arm is scored on its own data.")
    if _weights_may_change_the_images(arms):
        notes.append(
            "Pretrained weights bring their own image size and normalisation, so the arms may "
            "differ in those too. Set data.image_size to compare them at one size."
        )
    if arms.changed_keys == ["seed"]:
        notes.append("The arms differ only in their seeds, so any difference is chance alone.")
    elif quality.new_seeds:
        notes.append("The arms train on different seeds, so their runs are not paired.")
    return notes


def _weights_may_change_the_images(arms: Arms) -> bool:
    old, new = (
        [(model.source, model.weights) for model in arm.models.values() if model.weights]
        for arm in arms.both
    )
    return old != new and arms.old.data.image_size == "auto"


def on_rates(trained: Arms) -> str:
    old, new = (
        "the finder's" if replaces_learning_rate(arm.tricks) else f"{arm.train.lr:g}"
        for arm in trained.both
    )
    return f"Tuned on a separate seed, the rates are {old} for the old arm and {new} for the new."


def on_recorded_changes(arms: Arms) -> list[str]:
    """A recorded change overrides what is tried from its step on."""
    notes = []
    for key in arms.changed_keys:
        for change in arms.new.changes:
            if any(f"{changed}.".startswith(f"{key}.") for changed in change.values):
                notes.append(f"A recorded change sets {key} after step {change.step:,}.")
    return notes


def on_tricks_without_effect(
    arms: Arms, trials: Sequence[TrialResult], runs: Sequence[WholeRun]
) -> list[str]:
    """Whole runs have the last word: a trick such as clipping may act only after many steps."""
    notes = []
    for name in arms.changed_tricks:
        statuses = [run.contents.facts["tricks"].get(name) for run in runs]
        statuses = [status for status in statuses if status and status["requested"]]
        if any(status["effective"] for status in statuses):
            continue
        reasons = [str(status["evidence"].get("reason", "")) for status in statuses]
        reasons += [trial.idle[name] for trial in trials if name in trial.idle]
        if reasons:
            notes.append(f"The trick '{name}' has no effect here. {reasons[0]}".rstrip())
    for key in arms.changed_keys:
        notes += [trial.idle[key] for trial in trials if key in trial.idle][:1]
    return notes

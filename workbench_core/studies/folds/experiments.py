"""The experiments that cross-validate an experiment: one for each fold."""

from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.experiment import Experiment


def fold_experiments(experiment: Experiment, folds: int, repeat: int) -> list[Experiment]:
    """An experiment for each fold. `repeat` counts from 0, and each repeat has other folds.

    They share a split seed, so their validation splits partition the data. Each has a seed of its
    own, so that one lucky initialisation cannot lift them all.
    """
    if experiment.data.folds != "off":
        raise InputError(
            f"This experiment is a single fold, number {experiment.data.fold} of "
            f"{experiment.data.folds}. To cross-validate it, take out data.folds and data.fold.",
            "data.folds",
        )
    shared = {
        "data.folds": folds,
        "data.split_seed": (experiment.data.seed_of_split(experiment.seed) + repeat) % 2**31,
        "data.validation": DataOptions.model_fields["validation"].default,  # A fold replaces it.
    }
    first_seed = experiment.seed + repeat * folds
    return [
        experiment.with_values(
            {**shared, "data.fold": index + 1, "seed": (first_seed + index) % 2**31}
        )
        for index in range(folds)
    ]

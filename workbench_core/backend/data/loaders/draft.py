"""Decides whether the fast loader may use draft decoding, by trying it on the data."""

from collections.abc import Callable, Iterable

import numpy as np

from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample

TOLERANCE = 1.5
"""The mean change of a pixel that is accepted, out of 255. Loaders may differ by up to 2."""
_TRIAL_IMAGES = 16


def choose_draft(
    preprocessing: Preprocessing, map_function: Callable[..., Iterable[float | None]]
) -> tuple[bool, str | None]:
    """Whether to use drafts, and a note for the run's record."""
    dataset = preprocessing.dataset
    if dataset.options.draft == "on":
        return True, "Images are read at reduced size."
    if dataset.options.draft == "off":
        return False, None
    drafted = preprocessing.drafted()

    def difference(index: int, draws: np.ndarray) -> float | None:
        if not dataset.store.file(index):
            return None
        try:
            full = preprocessing.augmentation.crop_base(preprocessing.base(index, 0), draws)
            draft = drafted.augmentation.crop_base(drafted.base(index, 0), draws)
        except BadSample:
            return None
        return float(np.abs(full.astype(np.int16) - draft).mean())

    samples = dataset.train[evenly_spaced(len(dataset.train), _TRIAL_IMAGES)]
    draws = preprocessing.augmentation.crop_draws(samples, 0)
    results = map_function(difference, samples.tolist(), draws)
    differences = [result for result in results if result is not None]
    if not any(differences):
        return False, None
    mean = np.mean(differences)
    standard_error = np.std(differences) / len(differences) ** 0.5  # Only a few were tried.
    if mean + standard_error < TOLERANCE:
        return True, f"Images are read at reduced size, which moved pixels by {mean:.1f} of 255."
    return False, f"Images are read in detail: drafts moved pixels by {mean:.1f} of 255."

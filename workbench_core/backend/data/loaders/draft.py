"""Decides, by trying it on the data, whether the fast loader may work from drafts."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.preprocessing import Preprocessing

TOLERANCE = 1.5
"""In levels of 255, on average: under the 2 by which the loaders may differ."""
_TRIAL_IMAGES = 16


def choose_draft(
    preprocessing: Preprocessing, each: Callable[..., Iterable[float | None]]
) -> tuple[bool, str | None]:
    """Whether to use drafts, and a note for the run's record. `each` is a `map`."""
    dataset, wanted = preprocessing.dataset, preprocessing.dataset.options.draft
    if wanted != "auto":
        return wanted == "on", "Images are read at reduced size." if wanted == "on" else None
    samples = dataset.train[evenly_spaced(len(dataset.train), _TRIAL_IMAGES)]
    draft = preprocessing.drafted()

    def gap(index: int, draws: np.ndarray) -> float | None:
        with suppress(BadSample):
            if dataset.store.file(index):
                full, rough = (r.cut(r.base(index, 0), draws) for r in (preprocessing, draft))
                return float(np.abs(full.astype(np.int16) - rough).mean())
        return None

    tried = each(gap, samples.tolist(), preprocessing.crop_draws(samples, 0))
    gaps = [found for found in tried if found is not None]
    if not any(gaps):
        return False, None
    # With a margin for chance, as only a few images were tried.
    if np.mean(gaps) + np.std(gaps) / len(gaps) ** 0.5 < TOLERANCE:
        return (
            True,
            f"Images are read at reduced size, which moved pixels by {np.mean(gaps):.1f} of 255.",
        )
    return False, f"Images are read in detail: drafts moved pixels by {np.mean(gaps):.1f} of 255."

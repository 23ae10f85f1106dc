"""The inputs or the targets of one batch, on their way from being read to the training step."""

from collections.abc import Collection, Generator
from typing import Any, NamedTuple

import numpy as np

Failures = dict[int, str]
"""Why each of some samples could not be read, by the sample's index."""


class Rows(NamedTuple):
    """What has been read for one batch. Its failures count only once it is handed over."""

    values: Any
    """A tensor or a list with a row for each of `samples`. Rows that failed hold anything."""
    samples: np.ndarray
    failures: Failures
    done: Collection[int] = ()
    """The positions in `data.augment` of the operations that have been done already."""
    is_finished: bool = False
    """Whether inputs have been augmented and normalised, and so are ready for the model."""

    def without(self, failures: Failures) -> "Rows":
        """The rows of the other samples. They are moved up in place, which keeps the layout."""
        if not failures:
            return self
        kept = np.flatnonzero(~np.isin(self.samples, list(failures)))
        for new_row, old_row in enumerate(kept.tolist()):
            if new_row != old_row:
                self.values[new_row] = self.values[old_row]
        return self._replace(values=self.values[: len(kept)], samples=self.samples[kept])


RowStream = Generator[Rows, None, None]

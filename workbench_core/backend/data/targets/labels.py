"""One class for each sample."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.batch import Batch
from workbench_core.backend.data.targets.base import Targets
from workbench_core.spec.catalog.snippets import Snippet

IMBALANCE = 3
"""The audit warns once the largest class is this many times the size of the smallest."""
_MOST_NAMED = 5


class ClassLabels(Targets):
    """The targets of classification: `labels` has each sample's index among `classes`."""

    one_class_each = True
    script_setup = Snippet('self.labels = torch.from_numpy(arrays["labels"]).to(device)')
    script_batch = Snippet("targets = self.labels[samples]")

    def __init__(self, classes: Sequence[str], labels: np.ndarray) -> None:
        super().__init__(len(labels), classes)
        self.labels = labels

    @classmethod
    def from_names(cls, names: Sequence[str]) -> Self:
        """From each sample's class name. Classes are sorted, by value if they are all numbers.

        macOS stores accents and kana as separate characters, so names are compared composed.
        """
        spelled = {name: _printable(unicodedata.normalize("NFC", name)) for name in set(names)}
        classes = sorted(set(spelled.values()))
        if all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in classes):
            classes.sort(key=int)
        index_of = {name: index for index, name in enumerate(classes)}
        return cls(classes, np.array([index_of[spelled[name]] for name in names], np.int64))

    def join(self, parts: Sequence[Targets]) -> "ClassLabels":
        """Classes of the same name become one class."""
        merged = self.from_names([name for part in parts for name in part.classes])
        labels = []
        start = 0
        for part in parts:
            labels.append(merged.labels[start + part.labels.astype(np.int64)])
            start += len(part.classes)
        return ClassLabels(merged.classes, np.concatenate(labels))

    def split_warnings(self, split: str, samples: np.ndarray) -> Iterator[str]:
        if split == "train" and len(self.classes) == 1:
            yield (
                f"There is only one class, '{self.classes[0]}', so any model scores 100%. Check "
                "where the labels come from."
            )
        absent = np.flatnonzero(self.class_counts(samples) == 0)
        if len(samples) and len(absent):
            names = ", ".join(f"'{self.classes[index]}'" for index in absent[:_MOST_NAMED])
            if len(absent) > _MOST_NAMED:
                names += f" and {len(absent) - _MOST_NAMED} more"
            yield f"The {split} split has no samples of {names}."

    def classes_in(self, index: int) -> list[int]:
        return [int(self.labels[index])]

    def batch(self, inputs: Tensor, samples: np.ndarray, transforms: Transforms) -> Batch:
        """Leaves out `samples`, which would be wrong once MixUp or CutMix has mixed the batch."""
        inputs, targets = self.pair(inputs, samples, transforms)
        return {"inputs": inputs, "targets": targets}

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        return inputs, torch.from_numpy(self.labels[samples])

    def stacked(self) -> np.ndarray:
        return self.labels

    def class_name(self, index: int) -> str:
        return self.classes[self.labels[index]]

    def has_class(self, class_index: int) -> np.ndarray:
        return self.labels == class_index

    def class_counts(self, samples: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[samples], minlength=len(self.classes))

    def audit_warnings(self, train_counts: list[int]) -> Iterator[str]:
        present = {self.classes[index]: count for index, count in enumerate(train_counts) if count}
        if not present:
            return
        largest = max(present, key=present.__getitem__)
        smallest = min(present, key=present.__getitem__)
        if present[largest] >= IMBALANCE * present[smallest]:
            yield (
                f"The classes are imbalanced: '{largest}' has {present[largest]:,} training "
                f"samples and '{smallest}' has {present[smallest]:,}. Accuracy will favour the "
                "large classes."
            )

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"labels": self.labels}


def _printable(name: str) -> str:
    """A name on disk may hold bytes that are not UTF-8. They are written as escapes."""
    return name.encode("utf-8", "backslashreplace").decode()

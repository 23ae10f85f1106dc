"""Any number of tags for each sample."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Self

import numpy as np
import torch
from torch import Tensor

from workbench_core.backend.data.affine import Transforms
from workbench_core.backend.data.inputs.base import Details
from workbench_core.backend.data.tag_splits import folds_by_tags, hold_out_by_tags
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.backend.data.views import TargetView
from workbench_core.errors import InputError
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.layer_names import list_names

NO_TAGS = "no tags"
_MOST_CELLS = 2**30
"""The limit on the number of samples times the number of labels."""
_MOST_NAMED = 5


def name_tags(classes: Sequence[str], present: np.ndarray) -> str:
    """A caption that lists the classes which are `present`."""
    return ", ".join(compress(classes, present)) or NO_TAGS


class TagSets(Targets):
    """The targets of multi-label classification. The model sees a 0 or a 1 for each label."""

    script_setup = Snippet('self.tags = torch.from_numpy(arrays["tags"]).to(device)')
    script_batch = Snippet("targets = self.tags[samples].float()")

    def __init__(self, classes: Sequence[str], tags: np.ndarray) -> None:
        """`tags` is boolean, with a row for each sample and a column for each of `classes`."""
        digest = hashlib.sha256(np.packbits(tags).tobytes()).digest()
        super().__init__(len(tags), classes, digest)
        self.tags = tags

    @classmethod
    def from_lists(cls, lists: Sequence[Sequence[str]], list_of: np.ndarray) -> Self:
        """Sample `i` has the tags `lists[list_of[i]]`. Labels are sorted as classes are."""
        named = ClassLabels.from_names([tag for tags in lists for tag in tags])
        _check_size(len(list_of), len(named.classes))
        rows = np.repeat(np.arange(len(lists)), [len(tags) for tags in lists])
        distinct = np.zeros((len(lists), len(named.classes)), bool)
        distinct[rows, named.labels] = True
        return cls(named.classes, distinct[list_of])

    def join(self, parts: Sequence[Targets]) -> "TagSets":
        """Labels of the same name become one. Parts that list the same ones keep their order."""
        matrices = [part.tags for part in parts if isinstance(part, TagSets)]
        if all(part.classes == self.classes for part in parts):
            return TagSets(self.classes, np.concatenate(matrices))
        merged = ClassLabels.from_names([name for part in parts for name in part.classes])
        _check_size(sum(map(len, matrices)), len(merged.classes))
        ends = np.cumsum([len(part.classes) for part in parts])
        widened = []
        for matrix, columns in zip(matrices, np.split(merged.labels, ends[:-1]), strict=True):
            widened.append(np.zeros((len(matrix), len(merged.classes)), bool))
            widened[-1][:, columns] = matrix
        return TagSets(merged.classes, np.concatenate(widened))

    @property
    def strata(self) -> np.ndarray:
        """Each sample's rarest tag, counting from 1. It is 0 for a sample without tags."""
        rarest_first = np.argsort(self.tags.sum(axis=0), kind="stable")
        return np.where(self.tags.any(axis=1), self.tags[:, rarest_first].argmax(axis=1) + 1, 0)

    def hold_out(self, samples: np.ndarray, share: float, seed: int) -> np.ndarray:
        return hold_out_by_tags(samples, self.tags, share, seed)

    def folds(self, samples: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
        return folds_by_tags(samples, self.tags, count, seed)

    def prepare(self, train: np.ndarray, shape: tuple[int, ...]) -> Details:
        if not self.class_counts(train).any():
            raise InputError(
                "No training sample has a tag, so there is nothing to learn. Set "
                "data.label_column to the column of tags, or data.label_columns to the columns "
                "of 0 and 1.",
                "data.label_column",
            )
        return super().prepare(train, shape)

    def split_warnings(self, split: str, samples: np.ndarray) -> Iterator[str]:
        absent = np.flatnonzero(self.class_counts(samples) == 0)
        if not len(samples) or not len(absent):
            return
        names = list_names((f"'{self.classes[index]}'" for index in absent), _MOST_NAMED)
        if split == "train":
            yield f"No sample of the train split has {names}. The model cannot learn such a label."
        else:
            yield (
                f"No sample of the {split} split has {names}. Such a label is left out of that "
                "split's mAP and macro-F1."
            )

    def classes_in(self, index: int) -> list[int]:
        return np.flatnonzero(self.tags[index]).tolist()

    def pair(
        self, inputs: Tensor, samples: np.ndarray, transforms: Transforms
    ) -> tuple[Tensor, Tensor]:
        return inputs, torch.from_numpy(self.tags[samples].astype(np.float32))

    def stacked(self) -> np.ndarray:
        return self.tags

    def finish(self, rows: Tensor, transforms: Transforms) -> Tensor:
        return rows.float()

    def notes(self) -> Iterator[str]:
        counts = self.tags.sum(axis=1)
        yield (
            f"A sample has {counts.mean():.1f} of the {len(self.classes):,} labels on average, and "
            f"at most {counts.max():,}."
        )
        if untagged := np.count_nonzero(counts == 0):
            yield f"Samples with no tags count as having none of the labels. Cases: {untagged:,}."

    def view(self, index: int) -> TargetView:
        return TargetView(caption=name_tags(self.classes, self.tags[index]))

    def has_class(self, class_index: int) -> np.ndarray:
        return self.tags[:, class_index]

    def class_counts(self, samples: np.ndarray) -> np.ndarray:
        return self.tags[samples].sum(axis=0)

    def balancing_weights(self, samples: np.ndarray) -> np.ndarray:
        """The weight with which a label's positives count as much as its negatives."""
        positives = self.class_counts(samples)
        negatives = len(samples) - positives
        has_both = (positives > 0) & (negatives > 0)
        return np.where(has_both, negatives / np.maximum(positives, 1), 1)

    def arrays(self, samples: list[int], count: int) -> dict[str, np.ndarray]:
        return {"tags": self.tags}


def _check_size(samples: int, labels: int) -> None:
    if samples * labels > _MOST_CELLS:
        raise InputError(
            f"The data has {labels:,} different tags in {samples:,} samples, and the product of "
            f"the two may be at most {_MOST_CELLS:,}. Check data.label_column and "
            "data.tag_separator, or remove the rarest tags.",
            "data.label_column",
        )

"""Takes apart what `data.source` gives: a Dataset, a DataLoader, or several of them as splits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils import data

from workbench_core.backend.data.splits import SPLITS, TRAIN, VAL, split_named, split_within
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names

Collate = Callable[[list[Any]], Any]
_COLLATE_KEYS = ("collate", "collate_fn")
_VALIDATION_WORDS = ("eval", "evaluation", "holdout")
"""Further names of the validation split, which a folder's name would not be trusted with."""


@dataclass(frozen=True)
class Part:
    """One split of the user's data."""

    split: int
    dataset: Any
    dataset_code: str
    """An expression that takes the Dataset out of `source`, for an exported script."""
    collate: Collate | None = None
    collate_code: str = "None"


@dataclass
class Parts:
    """The user's splits with the training split first, and what there is to say about them."""

    splits: list[Part] = field(default_factory=list)
    classes: Sequence[object] | None = None
    batch_size: int | None = None
    """That of the training split's DataLoader, if it has one."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def collated_by(self, collate: Collate, code: str) -> None:
        self.splits = [replace(part, collate=collate, collate_code=code) for part in self.splits]


def is_dataset(value: object) -> bool:
    """Whether an object has items by index. A class only makes such objects."""
    if isinstance(value, type | str | bytes | Mapping):
        return False
    return hasattr(value, "__getitem__") and hasattr(value, "__len__")


def parts_of(source: object, name: str) -> Parts:
    """Raises `InputError` unless `source` is data. Messages call it `name`."""
    parts = Parts()
    if isinstance(source, Mapping):
        _add_mapping(parts, source, name)
    elif isinstance(source, tuple | list) and _are_splits(_without_names(source)):
        splits = _without_names(source)
        for split, each in enumerate(splits):
            _add(parts, split, each, f"source[{split}]", name)
        parts.notes.append(f"Its parts are taken in order as: {', '.join(SPLITS[: len(splits)])}.")
        if len(splits) < len(source):
            parts.classes = source[-1]
    else:
        _add(parts, TRAIN, source, "source", name)
    parts.splits.sort(key=lambda part: part.split)
    if len({id(part.dataset) for part in parts.splits}) < len(parts.splits):
        parts.warnings.append(
            f"Two splits of {name} are the same Dataset, which inflates held-out scores. Give "
            "each its own Subset."
        )
    parts.warnings += _check_class_names(parts.splits, name)
    return parts


def _without_names(values: Sequence[Any]) -> Sequence[Any]:
    """Functions often return the class names after their Datasets or loaders."""
    if not 1 < len(values) <= len(SPLITS) + 1 or not isinstance(values[-1], list | tuple):
        return values
    ends_in_names = len(values[-1]) > 0 and all(isinstance(each, str) for each in values[-1])
    return values[:-1] if ends_in_names else values


def _check_class_names(splits: list[Part], name: str) -> Iterator[str]:
    """An `ImageFolder` numbers only the folders that it has, so one that lacks a class shifts."""
    first = splits[0]
    for part in splits[1:]:
        pairs = zip(class_names(first.dataset) or (), class_names(part.dataset) or (), strict=False)
        for number, (expected, found) in enumerate(pairs):
            if expected != found:
                split = SPLITS[part.split]
                yield (
                    f"Class {number} is '{expected}' in the {SPLITS[first.split]} split of {name}, "
                    f"but '{found}' in its {split} split. If its labels are numbered that way, the "
                    f"{split} scores are wrong. Give all splits the same classes, in one order."
                )
                break


def _are_splits(values: Sequence[object]) -> bool:
    """A short list may also be a dataset itself, whose items are pairs or arrays."""

    def is_split(value: object) -> bool:
        if isinstance(value, data.DataLoader | data.Dataset):
            return True
        return is_dataset(value) and not isinstance(value, tuple | Tensor | np.ndarray)

    return 0 < len(values) <= len(SPLITS) and all(map(is_split, values))


def _add_mapping(parts: Parts, source: Mapping[Any, Any], name: str) -> None:
    entries = {key: value for key, value in source.items() if value is not None}
    parts.classes = list(entries.pop("classes", ())) or None
    collate_keys = [key for key in _COLLATE_KEYS if key in entries]
    key_of: dict[int, str] = {}
    for key, value in entries.items():
        if key in collate_keys:
            continue
        split = VAL if key in _VALIDATION_WORDS else split_within(str(key))
        split = split_named(str(key).removesuffix("set")) if split is None else split
        if split is None:
            known = list_names([*SPLITS, "collate", "classes"])
            raise InputError(f"{name} has an entry '{key}'. Its entries may be: {known}.")
        if split in key_of:
            raise InputError(
                f"{name} has both '{key_of[split]}' and '{key}' as its {SPLITS[split]} split. "
                "Keep one, or join them with a ConcatDataset."
            )
        key_of[split] = key
        _add(parts, split, value, f"source[{key!r}]", f"'{key}' of {name}")
    if not parts.splits:
        raise InputError(f'{name} has no Dataset in it. Give it an entry "train".')
    for key in collate_keys:
        parts.collated_by(entries[key], f"source[{key!r}]")


def _add(parts: Parts, split: int, value: Any, code: str, name: str) -> None:
    if isinstance(value, data.DataLoader):
        _check_dataset(value.dataset, name)
        parts.splits.append(_part_of_loader(parts, split, value, code, name))
    else:
        _check_dataset(value, name)
        parts.splits.append(Part(split, value, code))


def _check_dataset(dataset: Any, name: str) -> None:
    if isinstance(dataset, tuple) and len(dataset) == 2:
        inputs, targets = dataset
        are_arrays = all(isinstance(each, Tensor | np.ndarray) for each in dataset)
        if are_arrays and inputs.shape[:1] == targets.shape[:1]:
            raise InputError(
                f"{name} gives two arrays, and no Dataset. If they are the inputs and the "
                "targets, return torch.utils.data.TensorDataset(inputs, targets)."
            )
    if isinstance(dataset, data.IterableDataset) or hasattr(dataset, "__next__"):
        raise InputError(
            f"{name} is an IterableDataset or another stream. Its samples have no index, so a run "
            "could not split, shuffle or resume them. Give it __len__ and __getitem__ as a "
            "Dataset, or pass list(dataset) if it fits in memory."
        )
    if not is_dataset(dataset):
        raise InputError(
            f"{name} gives a {type(dataset).__name__}, which lacks __len__ or __getitem__. Give "
            'a Dataset, a DataLoader, or a dict of them such as {"train": ..., "val": ...}.'
        )
    if len(dataset) == 0:
        raise InputError(f"{name} has no samples. Check where it looks for them.")


def _part_of_loader(
    parts: Parts, split: int, loader: data.DataLoader[Any], code: str, name: str
) -> Part:
    """A DataLoader gives its Dataset and its collate function. The run orders the samples."""
    if loader.batch_sampler is None:
        raise InputError(
            f"{name} is a DataLoader without a batch size, so its items may be whole batches. "
            "Give a Dataset of single samples."
        )
    part = Part(split, loader.dataset, f"{code}.dataset")
    if loader.collate_fn is not data.default_collate:
        part = replace(part, collate=loader.collate_fn, collate_code=f"{code}.collate_fn")
    if split == TRAIN:
        parts.batch_size = loader.batch_size
    is_batched_as_usual = type(loader.batch_sampler) is data.BatchSampler
    sampler: Any = loader.batch_sampler
    if is_batched_as_usual:
        sampler = sampler.sampler
    if is_batched_as_usual and isinstance(sampler, data.SubsetRandomSampler | list | range):
        # Such samplers are how many scripts split one Dataset, so their samples must be kept to.
        attribute = "batch_sampler.sampler" + (".indices" if hasattr(sampler, "indices") else "")
        indices = getattr(sampler, "indices", sampler)
        return replace(
            part,
            dataset=data.Subset(loader.dataset, [int(index) for index in indices]),
            dataset_code=f"torch.utils.data.Subset({code}.dataset, {code}.{attribute})",
        )
    if type(sampler) not in (data.SequentialSampler, data.RandomSampler):
        parts.warnings.append(
            f"The {type(sampler).__name__} of {name} is not used: each epoch visits every sample "
            "of its Dataset once. To balance classes, switch on the trick 'class_weights'."
        )
    return part


def class_names(dataset: Any) -> Sequence[object] | None:
    """The attribute `classes`, which a Subset or a ConcatDataset does not pass on."""
    if isinstance(dataset, data.ConcatDataset):
        return class_names(dataset.datasets[0])
    if isinstance(dataset, data.Subset):
        return class_names(dataset.dataset)
    names = getattr(dataset, "classes", None)
    return list(names) if isinstance(names, list | tuple | np.ndarray) else None


def listed_labels(dataset: Any) -> list[Any] | None:
    """The attribute `targets`, with which many Datasets give their labels without decoding."""
    if isinstance(dataset, data.Subset):
        labels = listed_labels(dataset.dataset)
        return None if labels is None else [labels[index] for index in dataset.indices]
    labels = getattr(dataset, "targets", None)
    if isinstance(labels, list | tuple | np.ndarray | Tensor) and len(labels) == len(dataset):
        return list(labels)
    return None

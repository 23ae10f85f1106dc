"""Takes a class, some tags or a number from each item, or the input as its own target."""

from typing import Any

import numpy as np
from torch import Tensor

from workbench_core.backend.data.order import evenly_spaced
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets.fields import Field, stacked, tensor_or_none
from workbench_core.backend.data.sources.datasets.parts import listed_labels
from workbench_core.backend.data.sources.datasets.probing import Probe
from workbench_core.backend.data.sources.datasets.target_kinds import (
    TargetKind,
    TargetSource,
    read_target,
)
from workbench_core.backend.data.splits import TRAIN
from workbench_core.backend.data.targets.base import Targets
from workbench_core.backend.data.targets.labels import ClassLabels
from workbench_core.backend.data.targets.same_images import SameImages
from workbench_core.backend.data.targets.tags import TagSets
from workbench_core.backend.data.targets.values import Values
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions

_LABELS_CHECKED = 16


def class_numbers(column: Any) -> Tensor:
    """A class number for each sample, from such numbers or from one-hot rows."""
    labels = stacked(column)
    labels = labels.reshape(len(labels), -1)
    if labels.is_floating_point() and not labels.eq(labels.round()).all():
        raise ValueError("the labels are not whole numbers")
    return labels[:, 0].long() if labels.shape[1] == 1 else labels.long().argmax(dim=1)


def class_numbers_by_name(classes: list[str], column: Any) -> Tensor:
    names = [label if isinstance(label, str) else str(int(label)) for label in column]
    return stacked([classes.index(name) for name in names])


def float_rows(column: Any) -> Tensor:
    values = stacked(column)
    return values.reshape(len(values), -1).float()


def float_images(column: Any) -> Tensor:
    return stacked(column).float()


def _numbers(value: Any) -> np.ndarray:
    tensor = tensor_or_none(value)
    if tensor is None or tensor.is_complex():
        raise BadSample(f"is a {type(value).__name__}, and not made of numbers")
    return tensor.double().numpy()


def _label(value: Any) -> int | str:
    if isinstance(value, str):
        return str(value)
    numbers = _numbers(value)
    if numbers.size == 1:
        if not numbers.item().is_integer():
            raise BadSample(
                f"is {numbers.item():.6g}, which is no class number. To predict amounts, set task "
                "to regression"
            )
        return int(numbers.item())
    if numbers.ndim == 1 and np.isin(numbers, (0, 1)).all():
        if numbers.sum() == 1:
            return int(numbers.argmax())
        raise BadSample("marks any number of classes. For that, set task to multilabel")
    advice = ". For masks, set task to segmentation" if numbers.ndim > 1 else ""
    raise BadSample(f"has shape {numbers.shape}, and a class is one number{advice}")


def _holds(read: Any, value: Any) -> bool:
    try:
        read(value)
    except BadSample:
        return False
    return True


class Labels(TargetKind):
    noun = "label"
    usual_keys = ("class", "cls", "category", "class_id")
    options_used = ("class_count",)

    def suits(self, value: Any) -> bool:
        return _holds(_label, value)

    def listed(self, source: TargetSource) -> Targets:
        found = self._from_attribute(source) or list(source.scan(lambda _, label: _label(label)))
        first = next(label for label in found if label is not None)
        labels = [first if label is None else label for label in found]
        numbers = [label for label in labels if isinstance(label, int) and label >= 0]
        if len(numbers) == len(labels):
            assert source.target is not None
            width = _numbers(source.probe.values(source.target)[0]).size  # One-hot, if over 1.
            self.batch_function = class_numbers
            return ClassLabels(source.classes(max(*numbers, width - 1)), np.array(labels, np.int64))
        listed_names = [str(name) for name in source.class_names or ()]
        number_of = {name: number for number, name in enumerate(listed_names)}
        if len(number_of) == len(listed_names) and set(labels) <= set(number_of):
            self.batch_function, self.batch_arguments = class_numbers_by_name, (listed_names,)
            numbers = [number_of[str(label)] for label in labels]
            return ClassLabels(listed_names, np.array(numbers, np.int64))
        targets = ClassLabels.from_names([str(label) for label in labels])
        if not isinstance(first, str):
            _check_negative_labels(source, labels, targets.classes)
        spelled = dict(zip(targets.labels.tolist(), map(str, labels), strict=True))
        self.batch_function = class_numbers_by_name
        self.batch_arguments = ([spelled[number] for number in range(len(spelled))],)
        return targets

    def _from_attribute(self, source: TargetSource) -> list[int | str | None] | None:
        """The labels in the Datasets' `targets`, if they agree with some of the items."""
        assert source.target is not None
        labels: list[int | str | None] = []
        for part in source.items.parts:
            try:
                own = [_label(label) for label in listed_labels(part.dataset) or ()]
                if not own:
                    return None
                for index in evenly_spaced(len(own), _LABELS_CHECKED):
                    label = read_target(source.items, source.target, len(labels) + index)
                    if _label(label) != own[index]:
                        return None
            except BadSample:
                return None
            labels += own
        return labels


def _check_negative_labels(source: TargetSource, labels: list[Any], classes: list[str]) -> None:
    items = source.items
    index = next(n for n, label in enumerate(labels) if isinstance(label, str) or label < 0)
    if classes != ["-1", "1"] or items.locate(index)[0].split != TRAIN:
        raise InputError(
            f"{items.name(index)} has the label {labels[index]!r}, which is no class number. "
            "Number the classes from 0, and leave out the samples that have no label."
        )
    source.warnings.append("The labels are -1 and 1, so -1 is output 0 and 1 is output 1.")


def _tags(value: Any) -> np.ndarray:
    numbers = _numbers(value)
    if numbers.ndim != 1 or not np.isin(numbers, (0, 1)).all():
        raise BadSample("must be a row of 0 and 1, with one entry for each label")
    return numbers.astype(bool)


class Tags(TargetKind):
    noun = "row of tags"
    usual_keys = ("tags", "attributes")

    def suits(self, value: Any) -> bool:
        return _holds(_tags, value)

    def listed(self, source: TargetSource) -> Targets:
        rows = list(source.scan(lambda _, tags: _tags(tags)))
        widths = {len(row) for row in rows if row is not None}
        if len(widths) > 1:
            raise InputError(
                f"The rows of tags of {source.items.source_name} have from {min(widths)} to "
                f"{max(widths)} entries. Give each a 0 or a 1 for every label."
            )
        width = widths.pop()
        names = source.class_names or ()
        classes = [str(name) for name in (names if len(names) == width else range(width))]
        self.batch_function = float_rows
        return TagSets(classes, np.stack([np.zeros(width, bool) if r is None else r for r in rows]))


def _amount(value: Any) -> float:
    numbers = _numbers(value)
    if numbers.size != 1:
        raise BadSample(f"has {numbers.size} numbers, and regression predicts one. Return one")
    if not np.isfinite(numbers).all():
        raise BadSample(f"is {numbers.item()}. Leave such samples out")
    return float(numbers.item())


class _UnscaledValues(Values):
    """The model learns the user's numbers as they are, as it would in their own loop."""

    def _statistics(self, training: np.ndarray) -> tuple[float, float]:
        return 0.0, 1.0


class Amounts(TargetKind):
    noun = "number to predict"
    usual_keys = ("value",)

    def suits(self, value: Any) -> bool:
        return _holds(_amount, value)

    def listed(self, source: TargetSource) -> Targets:
        assert source.target is not None
        found = list(source.scan(lambda _, amount: _amount(amount)))
        first = next(amount for amount in found if amount is not None)
        values = np.array([first if amount is None else amount for amount in found])
        self.batch_function = float_rows
        return _UnscaledValues(source.target.key or "value", values)


class OwnImages(TargetKind):
    """An image is its own target, unless the item holds a second one, as for denoising."""

    noun = "image to reconstruct"
    needs_one_image = True

    def find(self, probe: Probe, options: DataOptions) -> Field | None:
        if options.target_key != "auto":
            return probe.field_named(options.target_key, "data.target_key")
        images = [f for f in probe.fields if all(map(self.suits, probe.values(f)))]
        if len(images) != 2 or probe.content(images[0]) == probe.content(images[1]):
            return None
        if len({probe.tensors(field)[0].shape for field in images}) > 1:
            return None
        return super().find(probe, options)

    def suits(self, value: Any) -> bool:
        return isinstance(value, Tensor | np.ndarray) and value.ndim == 3

    def listed(self, source: TargetSource) -> Targets:
        if source.target is not None:
            if not source.untouched:
                raise InputError(
                    "An image can have another as its target only if both are tensors that reach "
                    "the model untouched. Convert and transform them in the Dataset."
                )
            self.batch_function = float_images
        return SameImages(len(source.items))

"""What a round's arms are made of: their networks, their data, and the settings that differ."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench_core.errors import Cancelled, TrickbenchError, first_line
from workbench_core.lessons.outline import Outline, compared, outline_of
from workbench_core.lessons.rounds import Round
from workbench_core.lessons.service_pair import ServicePair
from workbench_core.lessons.words import Words
from workbench_core.spec.experiment.changes import describe_value
from workbench_core.spec.protocol.data import DataSummary, DataSummaryRequest
from workbench_core.spec.protocol.models import ShapesRequest
from workbench_core.spec.protocol.samples import SamplePageRequest, ShownSample

_SAMPLES = 12
_POINTS = 400
_MOST_CELLS = 12


@dataclass(frozen=True)
class DataGlimpse:
    """A few of an arm's training samples, with every class among them where that is possible."""

    samples: list[ShownSample]
    classes: list[str]
    input_shape: tuple[int, ...]
    training_count: int
    validation_count: int

    @property
    def is_points(self) -> bool:
        return _is_points(self.samples, self.classes)


@dataclass(frozen=True)
class Setup:
    """Each list has one item if the arms are alike in it, two if not, and none after a problem."""

    networks: list[Outline]
    data: list[DataGlimpse]
    network_problem: str = ""
    data_problem: str = ""


def fetch_setup(round: Round, services: ServicePair) -> Setup:
    """A network that cannot be built does not hide the data."""
    networks: list[Outline] = []
    data: list[DataGlimpse] = []
    network_problem = data_problem = ""
    try:
        summaries = services.ask_both([DataSummaryRequest(arm.experiment) for arm in round.arms])
        data = [_glimpse(round, side, each, services) for side, each in enumerate(summaries)]
    except Cancelled:
        raise
    except TrickbenchError as error:
        data_problem = first_line(error)
    try:
        reports = services.ask_both([ShapesRequest(arm.experiment) for arm in round.arms])
        first, second = map(outline_of, (arm.experiment for arm in round.arms), reports)
        networks = list(compared(first, second))
    except Cancelled:
        raise
    except TrickbenchError as error:
        network_problem = first_line(error)
    if networks and networks[0] == networks[1]:
        del networks[1]
    if data and data[0] == data[1]:
        del data[1]
    return Setup(networks, data, network_problem, data_problem)


def differing_settings(round: Round, words: Words) -> dict[str, tuple[str, str]]:
    """Both arms' values of each dotted key in which they differ, apart from drawn layers."""
    first, second = (arm.experiment.to_table() for arm in round.arms)
    return {
        key: (_describe(a, words), _describe(b, words))
        for key, a, b in _differences(first, second, "")
    }


def _differences(
    first: Mapping[str, object], second: Mapping[str, object], prefix: str
) -> Iterator[tuple[str, object, object]]:
    for name in {**first, **second}:
        a, b = first.get(name), second.get(name)
        if a == b or name == "nodes" or prefix + name == "name":
            continue
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            yield from _differences(a, b, f"{prefix}{name}.")
        else:
            yield prefix + name, a, b


def _describe(value: object, words: Words) -> str:
    if isinstance(value, bool | Mapping):  # A trick that is on is a table of its options.
        return words.say("off" if value is False else "on")
    if isinstance(value, list):
        value = ", ".join(_name_of_item(each) for each in value)
    if isinstance(value, str) and Path(value).is_absolute():
        return Path(value).name
    return "–" if value is None or value == "" else describe_value(value)


def _name_of_item(item: object) -> str:
    if isinstance(item, Mapping) and "op" in item:
        return str(item["op"])
    return describe_value(item)


def _glimpse(round: Round, side: int, summary: DataSummary, services: ServicePair) -> DataGlimpse:
    experiment = round.arms[side].experiment
    classes = summary.classes
    unused = {column.name for column in summary.reading.columns if column.role != "feature"}

    def first_samples(count: int, class_index: int | None = None) -> list[ShownSample]:
        """Each has only the cells that the model reads."""
        request = SamplePageRequest(experiment, 0, count, "train", class_index)
        samples = []
        for sample in services.ask({side: request})[0].samples:
            cells = [cell for cell in sample.cells if cell.name not in unused] or sample.cells
            if not sample.problem:
                samples.append(sample.model_copy(update={"cells": cells[:_MOST_CELLS]}))
        return samples

    samples = first_samples(_SAMPLES)
    wanted = _POINTS if _is_points(samples, classes) else _SAMPLES
    if classes and all(sample.caption in classes for sample in samples):
        # Many sources are sorted by class, so their first samples would all be of one.
        indices = range(min(len(classes), _SAMPLES))
        count = math.ceil(wanted / len(indices))
        by_class = [first_samples(count, index) for index in indices]
        samples = [each[turn] for turn in range(count) for each in by_class if turn < len(each)]
    elif wanted > _SAMPLES:
        samples = first_samples(wanted)
    counts = summary.samples
    return DataGlimpse(
        samples[:wanted], classes, summary.input_shape, counts["train"], counts.get("val", 0)
    )


def _is_points(samples: list[ShownSample], classes: list[str]) -> bool:
    """Whether each sample is a point in a plane: two numbers and a class, or one and a target."""
    return bool(samples) and all(point_of(sample, classes) is not None for sample in samples)


def point_of(sample: ShownSample, classes: list[str]) -> tuple[float, float] | None:
    """The sample's place in a plane, if it has just two numbers."""
    texts = [cell.text for cell in sample.cells]
    if sample.caption not in classes:
        texts.append(sample.caption)
    try:
        x, y = map(float, texts)
    except ValueError:
        return None
    return x, y

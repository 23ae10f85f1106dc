"""Describes and pictures the samples that a model did worst on."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch

from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.images import resize
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.inference.marks import marks_on
from workbench_core.backend.tasks.base import Models, Task
from workbench_core.backend.tasks.drawing import COMPARISON_SIDE
from workbench_core.backend.tasks.inspection import Comparison, SampleRanking
from workbench_core.spec.catalog.tasks import TaskEntry
from workbench_core.spec.experiment.formatting import excerpt
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.samples import Cell
from workbench_core.spec.protocol.worst_samples import SamplePictures, WorstSample

_MOST_SAMPLES = 24
_MOST_CELLS = 8


class Worst(NamedTuple):
    samples: list[WorstSample]
    pictures: list[SamplePictures]


def lowest_ranked(ranking: SampleRanking, samples: np.ndarray) -> dict[int, float]:
    """The scores of the worst of the ranked `samples` by their indices, with the worst first."""
    scores = ranking.scores
    rows = np.lexsort((samples, scores if ranking.higher_is_better else -scores))
    rows = rows[~np.isnan(scores[rows])][:_MOST_SAMPLES]
    return dict(zip(samples[rows].tolist(), scores[rows].astype(float).tolist(), strict=True))


def compare_samples(
    task: Task, models: Models, batches: Iterable[MicroBatch], scores: dict[int, float]
) -> Worst:
    """Each of the `batches` holds one of the samples in `scores`, on the CPU."""
    worst = Worst([], [])
    for batch in batches:
        if not batch.size:
            continue
        index = int(batch.samples[0])
        with torch.no_grad():
            comparison = task.compare(models, batch.data, index)
        pictures = _pictures(task.preprocessing, index, comparison)
        worst.pictures.append(pictures)
        worst.samples.append(
            WorstSample(
                path=comparison.generated_as or task.dataset.store.name(index),
                score=scores[index],
                input="" if pictures.image else _input_in_words(task.preprocessing, index),
                truth=comparison.truth,
                prediction=comparison.prediction,
            )
        )
    return worst


def plain_pictures(preprocessing: Preprocessing, samples: Iterable[int]) -> list[SamplePictures]:
    """The samples' own pictures, with nothing drawn on them."""
    return [
        SamplePictures(sample=index, image=_encoded(_picture_of(preprocessing, index)))
        for index in samples
    ]


def _picture_of(preprocessing: Preprocessing, index: int) -> np.ndarray | None:
    try:
        return preprocessing.picture(index)
    except BadSample:
        return None


def _encoded(picture: np.ndarray | None) -> EncodedImage | None:
    if picture is None:
        return None
    scale = min(COMPARISON_SIDE / max(picture.shape[:2]), 1)
    height, width = (math.ceil(side * scale) for side in picture.shape[:2])
    return EncodedImage.from_array(resize(picture, height, width))


def _pictures(preprocessing: Preprocessing, index: int, comparison: Comparison) -> SamplePictures:
    picture = comparison.picture
    if picture is None:
        picture = _picture_of(preprocessing, index)
    image = _encoded(picture)
    return SamplePictures(
        sample=None if comparison.generated_as else index,
        image=image,
        output=_encoded(comparison.output),
        truth=marks_on(image, comparison.true_overlay),
        prediction=marks_on(image, comparison.predicted_overlay),
    )


def text_of(task: Task, preprocessing: Preprocessing, index: int) -> str:
    """The start of a sample that is a text. It is empty for any other kind of sample."""
    return start_of_text(task.entry, preprocessing, index)


def start_of_text(entry: TaskEntry, preprocessing: Preprocessing, index: int) -> str:
    """The same where no task has been built."""
    if entry.predicts_from != "text":
        return ""
    cells = _cells_of(preprocessing, index)
    return excerpt(cells[0].text) if cells else ""


def _cells_of(preprocessing: Preprocessing, index: int) -> list[Cell]:
    dataset = preprocessing.dataset
    with suppress(BadSample):
        if dataset.listing.cells_of is not None:
            return dataset.listing.cells_of(index)
        return dataset.inputs.view(preprocessing.base(index, None)).cells
    return []


def _input_in_words(preprocessing: Preprocessing, index: int) -> str:
    """A sentence, or the first cells of a row, as the user wrote them if those are known."""
    cells = _cells_of(preprocessing, index)
    dataset = preprocessing.dataset
    is_tokenised = "context" in (*dataset.listing.options_used, *dataset.inputs.options_used)
    if len(cells) == 1 or (cells and is_tokenised):  # Its other cell only describes the tokens.
        return cells[0].text
    words = [f"{cell.name}: {cell.text}" for cell in cells[:_MOST_CELLS]]
    if len(cells) > _MOST_CELLS:
        words.append("…")
    return "; ".join(words)

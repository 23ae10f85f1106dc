"""Runs a trained model on new samples, and writes its predictions to a table."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from workbench_core.backend.data.dataset import read_source
from workbench_core.backend.data.formats.folder_tree import walk
from workbench_core.backend.data.formats.sheet import is_table
from workbench_core.backend.data.images import SUFFIXES
from workbench_core.backend.data.inputs.base import Inputs, NewSample, RowId, Sized
from workbench_core.backend.data.inputs.tensors import Tensors
from workbench_core.backend.data.problems import BadSample, first_problem, problem
from workbench_core.backend.data.reader import reader_of
from workbench_core.backend.data.sources.datasets.new_samples import (
    samples_of_arrays,
    samples_of_reference,
)
from workbench_core.backend.data.stores import FileStore, Store
from workbench_core.backend.inference.prompts import continue_prompts
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.tasks.base import TaskPrediction
from workbench_core.backend.tasks.inspection import generated_name
from workbench_core.errors import InputError
from workbench_core.spec.experiment.data_options import DataOptions
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.spec.experiment.user_code import split_reference
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.inference import LARGEST_SEED, MOST_GENERATED, DirectInputs
from workbench_core.store.image_folder import ImageFolder
from workbench_core.store.tables import save_table


@dataclass(frozen=True)
class Prediction:
    """The model's answer for one sample."""

    path: str
    picture: np.ndarray | None
    """The answer's own picture, or else the sample's. None if there is neither."""
    answer: TaskPrediction
    id: RowId | None = None
    input_picture: np.ndarray | None = None
    """The sample's own picture, unless the answer has another and no overlay."""


class _Noise(Inputs):
    """What a generative model takes in place of a sample."""

    @property
    def noun(self) -> str:
        return "noise"


_NOISE = _Noise()


class _ReadSample(NamedTuple):
    name: str
    kind: Inputs
    values: np.ndarray
    original_size: tuple[int, ...]
    id: RowId | None
    text: str | None


def predict(
    trained: TrainedModel,
    paths: list[Path],
    problems: list[SampleProblem],
    progress: Progress,
    warnings: list[str] | None = None,
    direct: DirectInputs | None = None,
) -> Iterator[Prediction]:
    """Prepares samples as validation does. Those that cannot be read go into `problems`.

    How the samples differ from the training data goes into `warnings`, before the first is given.
    """
    direct = direct or DirectInputs()
    if direct.seed is not None and not 0 <= direct.seed <= LARGEST_SEED:
        raise InputError(f"The seed must be a whole number from 0 to {LARGEST_SEED:,}.")
    if trained.task.entry.predicts_from == "prompt" and not direct.generated:
        doubts = [] if warnings is None else warnings
        for name, answer in continue_prompts(trained, paths, direct, progress, doubts):
            yield Prediction(name, None, answer)
        return
    if direct.sampling:
        raise InputError(
            f"Only a language model takes {list_names(direct.sampling, 3)}. Leave that out."
        )
    found = _direct_samples(trained, direct)
    generates = trained.task.entry.predicts_from == "noise"
    for path in paths:
        if generates and str(path).isdecimal() and not path.exists():
            found += _noise_samples(trained, int(str(path)), direct.seed)
        else:
            samples = _samples_in(trained, path, problems, progress)
            found += [(trained.inputs, each) for each in samples]
    if direct.seed is not None and not any(kind is _NOISE for kind, _ in found):
        raise InputError(
            "A seed applies only to images that a GAN generates, and to a language model. Leave "
            "it out."
        )
    any_read = False
    for prediction in predict_found(trained, found, problems, progress, warnings):
        any_read = True
        yield prediction
    if not any_read:
        where = f" in {list_names(map(str, paths), 3)}" if paths else ""
        raise InputError(f"There is nothing to predict{where}.{first_problem(problems)}")


def predict_found(
    trained: TrainedModel,
    found: list[tuple[Inputs, NewSample]],
    problems: list[SampleProblem],
    progress: Progress,
    warnings: list[str] | None = None,
) -> Iterator[Prediction]:
    """Like `predict`, for samples that have been found already, each with its kind."""
    if warnings is not None:
        if trained.failure:
            warnings.append(trained.failure)
        warnings += dict.fromkeys(warning for _, sample in found for warning in sample.warnings)
    stream = _read_all(found, problems, progress)
    at_once = trained.batch_size if trained.inputs.can_be_stacked else 1
    for _, alike in groupby(stream, lambda sample: (sample.values.shape, sample.values.dtype)):
        while batch := list(islice(alike, at_once)):
            yield from _predict_batch(trained, batch)


def _direct_samples(trained: TrainedModel, direct: DirectInputs) -> list[tuple[Inputs, NewSample]]:
    found = []
    if direct.sentences:
        named = {f"sentence {number}": text for number, text in enumerate(direct.sentences, 1)}
        samples = trained.inputs.samples_of_text(named, trained.experiment.data)
        found += [(trained.inputs, each) for each in samples]
    if direct.generated:
        found += _noise_samples(trained, direct.generated, direct.seed)
    return found


def _noise_samples(
    trained: TrainedModel, count: int, seed: int | None
) -> list[tuple[Inputs, NewSample]]:
    if trained.task.entry.predicts_from != "noise":
        raise InputError(f"This run generates nothing. Its model takes {trained.inputs.noun}.")
    if count > MOST_GENERATED:
        raise InputError(
            f"At most {MOST_GENERATED:,} images are generated at a time. Ask for fewer."
        )
    noise = trained.task.noise(np.arange(count), seed).numpy()

    def read(index: int) -> Sized:
        return noise[index], ()

    return [
        (_NOISE, NewSample(generated_name(index), partial(read, index))) for index in range(count)
    ]


def _samples_in(
    trained: TrainedModel, path: Path, problems: list[SampleProblem], progress: Progress
) -> list[NewSample]:
    """Tries the inputs' own format, listed or loose images, and then any source of the task."""
    inputs, options = trained.inputs, trained.experiment.data
    if split_reference(str(path)) and not (options.first_rules or path.exists()):
        return samples_of_reference(str(path), inputs, options)
    if isinstance(inputs, Tensors):
        return samples_of_arrays(path, inputs, options)
    samples = inputs.find_new(path, options, problems, progress)
    if samples is not None:
        return samples
    if inputs.are_images and path.is_file() and is_table(path):
        # Only a table should have to import pyarrow.
        from workbench_core.backend.data.sources.listed_images import listed_images

        store, ids = listed_images(path, options, problems, progress)
        samples = _samples_of(store, inputs, options)
        return [sample._replace(id=row_id) for sample, row_id in zip(samples, ids, strict=True)]
    read_unlabelled = reader_of(trained.experiment.task).read_unlabelled
    if read_unlabelled and (found := read_unlabelled(path, options, progress)) is not None:
        return _samples_of(found, inputs, options)
    if files := _image_files(path, problems):
        return _samples_of(FileStore("", files), inputs, options)
    listing = read_source(str(path), options, trained.experiment.task, progress)
    problems += listing.problems
    if listing.encoded is not None:
        raise InputError(f"The model takes {inputs.noun}, and {path} holds a table's rows.")
    return _samples_of(listing.store, inputs, options)


def _samples_of(store: Store, inputs: Inputs, options: DataOptions) -> list[NewSample]:
    samples = inputs.new_samples_in(store, options)
    if samples:
        samples[0] = samples[0]._replace(warnings=tuple(inputs.warnings_about_new(store, options)))
    return samples


def _image_files(path: Path, problems: list[SampleProblem]) -> list[str]:
    if path.is_dir():
        files = [path / name for name in walk(path, "", problems)]
    elif path.is_file():
        files = [path]
    else:
        files = []
    return [str(file) for file in files if file.suffix.lower() in SUFFIXES]


def _read_all(
    found: list[tuple[Inputs, NewSample]], problems: list[SampleProblem], progress: Progress
) -> Iterator[_ReadSample]:
    for done, (kind, sample) in enumerate(found):
        progress("Predicting", done, len(found))
        try:
            values, original_size = sample.read()
        except BadSample as error:
            problems.append(problem(sample.name, error))
        else:
            yield _ReadSample(sample.name, kind, values, original_size, sample.id, sample.text)


def _predict_batch(trained: TrainedModel, batch: list[_ReadSample]) -> Iterator[Prediction]:
    kind = batch[0].kind
    scaling = None if kind is _NOISE else trained.scaling
    inputs = kind.to_tensor(np.stack([sample.values for sample in batch]), scaling)
    answers = trained.answers(inputs, [sample.original_size for sample in batch])
    for sample, answer in zip(batch, answers, strict=True):
        if sample.text is not None:
            answer = trained.task.with_text(answer, sample.text)
        own = None
        if answer.picture is None or answer.overlay is not None:
            own = kind.picture(sample.values)
        picture = own if answer.picture is None else answer.picture
        yield Prediction(sample.name, picture, answer, sample.id, own)


def write_predictions(
    trained: TrainedModel, predictions: Iterable[Prediction], out: Path, replace: bool = False
) -> int:
    """Writes the table `out`, and returns the number of samples.

    Images that the model made go into a new folder beside the table, which names their files.
    If samples have ids, a last column holds them, under the name that their table gave it.
    """
    header = ["path", *trained.task.columns]
    rows: list[list[object]] = []
    id_column = None
    count = 0
    with ExitStack() as stack:
        images = ImageFolder(out, stack)
        for prediction in predictions:
            row_id = prediction.id
            if row_id is not None and id_column is None:
                id_column = "id" if row_id.column in header else row_id.column
            for row in prediction.answer.rows:
                cells = [
                    images.save(cell) if isinstance(cell, Image.Image) else cell for cell in row
                ]
                rows.append([prediction.path, *cells, "" if row_id is None else row_id.value])
            count += 1
        if id_column is not None:
            header.append(id_column)
        save_table(out, chain([header], (row[: len(header)] for row in rows)), replace, latex=False)
    return count

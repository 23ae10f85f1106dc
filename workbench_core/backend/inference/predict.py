"""Runs a trained model on new images, or on the rows of a table."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby, islice
from pathlib import Path

import numpy as np
from PIL import Image

from workbench_core.backend.data import images
from workbench_core.backend.data.dataset import read_source
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import Problem, Progress
from workbench_core.backend.data.preprocessing import decoded_side
from workbench_core.backend.data.sources import folders, numbers, sentences, table
from workbench_core.backend.data.sources.sheet import read_sheet
from workbench_core.backend.data.stores import FileStore, Store
from workbench_core.backend.data.tokens import PADDING, tokenise
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.tasks.base import Answer
from workbench_core.backend.tasks.gan import Gan
from workbench_core.backend.tasks.translation import Translation
from workbench_core.errors import InputError
from workbench_core.spec.experiment.layer_names import list_names
from workbench_core.store.outputs import creating
from workbench_core.store.tables import save_table

Reader = Callable[[], tuple[np.ndarray, tuple[int, ...]]]
"""Gives a sample of the model's size, and the size that it had."""
_MOST_DRAWN = 100_000


@dataclass(frozen=True)
class Prediction:
    path: str
    sample: np.ndarray
    answer: Answer


def predict(
    trained: TrainedModel, inputs: list[Path], problems: list[Problem], progress: Progress
) -> Iterator[Prediction]:
    """Samples are prepared as for validation. Those that cannot be read go into `problems`."""
    found = [each for path in inputs for each in _samples(trained, path, problems, progress)]

    def readable() -> Iterator[tuple[str, np.ndarray, tuple[int, ...]]]:
        for done, (name, read) in enumerate(found):
            progress("Predicting", done, len(found))
            try:
                yield name, *read()
            except BadSample as error:
                problems.append(Problem(name, str(error)))

    any_read = False
    for _, alike in groupby(readable(), lambda each: each[1].shape):
        while batch := list(islice(alike, min(trained.experiment.train.batch_size, 256))):
            any_read, (names, samples, sizes) = True, zip(*batch, strict=True)
            answers = trained.answers(trained.inputs(np.stack(samples)), list(sizes))
            yield from map(Prediction, names, samples, answers)
    if not any_read:
        cause = f" {problems[0].path}: {problems[0].reason}." if problems else ""
        raise InputError(
            f"There is nothing to predict in {list_names(map(str, inputs), 3)}.{cause}"
        )


def write_predictions(
    trained: TrainedModel, predictions: Iterable[Prediction], out: Path, replace: bool = False
) -> int:
    """As a table. Images that the model made go into a new folder beside it. Returns the count."""
    folders = (out.with_name(f"{out.stem}-images{f'-{n}' * (n > 1)}") for n in count(1))
    folder, saved, samples = next(each for each in folders if not each.exists()), count(1), 0
    rows: list[Sequence[object]] = [("path", *trained.task.columns)]
    with ExitStack() as stack:
        drafts: list[Path] = []

        def kept(cell: object) -> object:
            if not isinstance(cell, Image.Image):
                return cell
            if not drafts:
                drafts.append(stack.enter_context(creating(folder)))
                drafts[0].mkdir()
            cell.save(drafts[0] / (name := f"{next(saved):06}.png"))
            return f"{folder.name}/{name}"

        for each in predictions:
            rows += [(each.path, *map(kept, row)) for row in each.answer.rows]
            samples += 1
        save_table(out, rows, replace, latex=False)
    return samples


def _samples(
    trained: TrainedModel, path: Path, problems: list[Problem], progress: Progress
) -> list[tuple[str, Reader]]:
    shape, data, task = trained.shape, trained.experiment.data, trained.task
    side = decoded_side(shape, crops=False, draft=data.draft == "on" and data.loader == "fast")

    def sized(store: Store, index: int) -> tuple[np.ndarray, tuple[int, ...]]:
        sample = store.read(index, shape[0], side)
        if (sample.ndim == 1) != (len(shape) == 1) or (sample.ndim == 1 and sample.shape != shape):
            raise BadSample(
                f"the model takes {'images' if shape[1:] else f'rows of {shape[0]} numbers'}"
            )
        if sample.ndim == 1:
            return sample, ()
        return images.resize(sample, *shape[1:]), store.header(index)[1:]

    if isinstance(task, Translation):
        return _sentences(task, path, progress)
    if isinstance(task, Gan) and str(path).isdecimal() and not path.exists():
        if int(str(path)) > _MOST_DRAWN:
            raise InputError(f"At most {_MOST_DRAWN:,} images are drawn at a time. Ask for fewer.")
        noise = task.noise(np.arange(int(str(path)))).numpy()
        return [(f"sample {n}", partial(_given, each)) for n, each in enumerate(noise, 1)]
    if path.is_file() and table.recognises(path) and len(shape) == 1:
        return _rows(trained, path, progress)
    files = [path] if path.is_file() and path.suffix.lower() in images.SUFFIXES else []
    if path.is_dir():
        files = [path / name for name in folders.walk(path, "", problems)]
        files = [file for file in files if file.suffix.lower() in images.SUFFIXES]
    store: Store = FileStore(Path(), list(map(str, files)))
    if files:
        return [(str(file), partial(sized, store, i)) for i, file in enumerate(files)]
    listing = read_source(str(path), data, progress, task.entry.name)
    problems += listing.problems
    store = listing.store
    return [(store.name(i), partial(sized, store, i)) for i in range(len(store))]


def _given(sample: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    return sample, ()


def _sentences(task: Translation, path: Path, progress: Progress) -> list[tuple[str, Reader]]:
    """One on each line, or in the first column."""
    width = task.experiment.data.max_tokens + 1

    def read(text: str) -> tuple[np.ndarray, tuple[int, ...]]:
        if not 1 < len(ids := task.source.encode(tokenise(text))) <= width:
            raise BadSample(f"a sentence must have 1 to {width - 1} tokens")
        return _given(np.pad(ids, (0, width - len(ids)), constant_values=PADDING))

    try:
        lines = sentences.read_lines(path, progress)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a text file.") from None
    return [(f"{path}, line {line}", partial(read, cells[0])) for line, cells in lines.items()]


def _rows(trained: TrainedModel, path: Path, progress: Progress) -> list[tuple[str, Reader]]:
    """The model's columns are found by name, and a table with no header must start with them."""
    sheet, wanted, width = (
        read_sheet(path, progress),
        trained.plan.get("columns", []),
        trained.shape[0],
    )
    header = next(
        (i for i, row in enumerate(sheet.rows[:10]) if wanted and set(wanted) <= set(row)), None
    )
    first = sheet.rows[0]
    if header is not None:
        columns = [sheet.rows[header].index(name) for name in wanted]
    elif wanted and all(name.startswith("column ") for name in wanted) and len(first) > width:
        columns = [int(name.split()[1]) - 1 for name in wanted]
    elif len(first) >= width and all(map(numbers.looks_numeric, first[:width])):
        columns = list(range(width))
    else:
        missing = list_names(name for name in wanted if name not in first) or f"{width} of numbers"
        raise InputError(f"{path} lacks columns that the model needs: {missing}. Add them.")
    rows = list(zip(sheet.lines, sheet.rows, strict=True))[0 if header is None else header + 1 :]
    mark: str = trained.experiment.data.decimal
    if mark == "auto":
        cells = ((line, row[c]) for line, row in rows for c in columns if c < len(row))
        mark = numbers.decimal_mark(cells, sheet.delimiter, str(path))

    def read(row: list[str]) -> tuple[np.ndarray, tuple[int, ...]]:
        try:
            values = [numbers.parse_number(row[column], mark) for column in columns]
        except (ValueError, IndexError):
            raise BadSample("a value is missing, or is not a number") from None
        if not all(math.fabs(value) < 3e38 for value in values):
            raise BadSample("a value is missing")
        return _given(np.array(values, np.float32))

    return [(f"{path}, line {line}", partial(read, row)) for line, row in rows]

"""Runs a trained model on new images, or on the rows of a table."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from workbench_core.data import images
from workbench_core.data.corpus import read_source
from workbench_core.data.images import BadSample
from workbench_core.data.listing import Problem, Progress
from workbench_core.data.recipe import decoded_side
from workbench_core.data.sources import folders, numbers, table
from workbench_core.data.sources.sheet import read_sheet
from workbench_core.errors import InputError
from workbench_core.experiment.layer_names import list_names
from workbench_core.export.trained import Trained

Reader = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Prediction:
    path: str
    sample: np.ndarray
    probabilities: np.ndarray


def predict(
    trained: Trained, inputs: list[Path], problems: list[Problem], progress: Progress
) -> Iterator[Prediction]:
    """Samples are prepared as for validation. Those that cannot be read go into `problems`."""
    found = [each for path in inputs for each in _samples(trained, path, problems, progress)]

    def readable() -> Iterator[tuple[str, np.ndarray]]:
        for done, (name, read) in enumerate(found):
            progress("Predicting", done, len(found))
            try:
                yield name, read()
            except BadSample as error:
                problems.append(Problem(name, str(error)))

    samples, any_read = readable(), False
    while batch := list(islice(samples, min(trained.experiment.train.batch_size, 256))):
        any_read = True
        probabilities = trained.probabilities(np.stack([sample for _, sample in batch]))
        yield from (Prediction(*each, row) for each, row in zip(batch, probabilities, strict=True))
    if not any_read:
        cause = f" {problems[0].path}: {problems[0].reason}." if problems else ""
        raise InputError(
            f"There is nothing to predict in {list_names(map(str, inputs), 3)}.{cause}"
        )


def _samples(
    trained: Trained, path: Path, problems: list[Problem], progress: Progress
) -> list[tuple[str, Reader]]:
    shape, data = trained.shape, trained.experiment.data
    side = decoded_side(shape, crops=False, draft=data.draft == "on" and data.loader == "fast")

    def sized(read: Callable[[int, int], np.ndarray]) -> np.ndarray:
        sample = read(shape[0], side)
        if (sample.ndim == 1) != (len(shape) == 1) or (sample.ndim == 1 and sample.shape != shape):
            raise BadSample(
                f"the model takes {'images' if shape[1:] else f'rows of {shape[0]} numbers'}"
            )
        return sample if sample.ndim == 1 else images.resize(sample, *shape[1:])

    if path.is_file() and table.recognises(path) and len(shape) == 1:
        return _rows(trained, path, progress)
    files = [path] if path.is_file() and path.suffix.lower() in images.SUFFIXES else []
    if path.is_dir():
        files = [path / name for name in folders.walk(path, "", problems)]
        files = [file for file in files if file.suffix.lower() in images.SUFFIXES]
    if files:
        return [(str(file), partial(sized, partial(images.decode, str(file)))) for file in files]
    listing = read_source(str(path), data, progress)
    problems += listing.problems
    store = listing.store
    return [(store.name(i), partial(sized, partial(store.read, i))) for i in range(len(store))]


def _rows(trained: Trained, path: Path, progress: Progress) -> list[tuple[str, Reader]]:
    """The model's columns are found by name, and a table with no header must start with them."""
    sheet, wanted, count = (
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
    elif wanted and all(name.startswith("column ") for name in wanted) and len(first) > count:
        columns = [int(name.split()[1]) - 1 for name in wanted]
    elif len(first) >= count and all(map(numbers.looks_numeric, first[:count])):
        columns = list(range(count))
    else:
        missing = list_names(name for name in wanted if name not in first) or f"{count} of numbers"
        raise InputError(f"{path} lacks columns that the model needs: {missing}. Add them.")
    rows = list(zip(sheet.lines, sheet.rows, strict=True))[0 if header is None else header + 1 :]
    mark: str = trained.experiment.data.decimal
    if mark == "auto":
        cells = ((line, row[c]) for line, row in rows for c in columns if c < len(row))
        mark = numbers.decimal_mark(cells, sheet.delimiter, str(path))

    def read(row: list[str]) -> np.ndarray:
        try:
            values = [numbers.parse_number(row[column], mark) for column in columns]
        except (ValueError, IndexError):
            raise BadSample("a value is missing, or is not a number") from None
        if not all(math.fabs(value) < 3e38 for value in values):
            raise BadSample("a value is missing")
        return np.array(values, np.float32)

    return [(f"{path}, line {line}", partial(read, row)) for line, row in rows]

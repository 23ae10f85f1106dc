"""Reads the items of a user's own Datasets by index, and explains why one cannot be read."""

import pickle
import sysconfig
import traceback
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from workbench_core.backend.data.problems import BadSample
from workbench_core.backend.data.sources.datasets.fields import Field, pick
from workbench_core.backend.data.sources.datasets.parts import Collate, Part
from workbench_core.backend.data.splits import SPLITS
from workbench_core.errors import first_line
from workbench_core.locations import PACKAGE
from workbench_core.spec.experiment import user_code

_NOT_THE_USERS = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(PACKAGE),
)


def describe_failure(error: BaseException) -> str:
    """The error, with the last line of the user's own code that it came through."""
    if isinstance(error, BadSample):
        return str(error)
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    own = [file for file in files if not file.startswith(_NOT_THE_USERS)]
    if not own or not Path(own[-1]).is_absolute():
        return f"{type(error).__name__}: {first_line(error)}"
    return user_code.describe(error, Path(own[-1]))


@contextmanager
def as_bad_sample() -> Iterator[None]:
    try:
        yield
    except user_code.UntrustedCode:
        raise
    except Exception as error:
        raise BadSample(describe_failure(error)) from None


class Items:
    """The items of all the splits in a row. What a collate function makes of them counts."""

    def __init__(self, name: str, parts: list[Part], files: list[Path]) -> None:
        """`files` are those that had to be run to make the parts."""
        self.source_name = name
        self._files = files
        self.parts = parts
        self.starts = [0, *accumulate(len(part.dataset) for part in parts)]

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned worker must run the user's files before it can unpickle their classes."""
        import cloudpickle

        pickled = cloudpickle.dumps(self.parts)
        return _reopen, (self.source_name, pickled, self._files, set(user_code.trusted))

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def are_collated(self) -> bool:
        return any(part.collate is not None for part in self.parts)

    def locate(self, index: int) -> tuple[Part, int]:
        number = bisect_right(self.starts, index) - 1
        return self.parts[number], index - self.starts[number]

    def name(self, index: int) -> str:
        part, inner = self.locate(index)
        split = f"[{SPLITS[part.split]}]" if len(self.parts) > 1 else ""
        return f"{self.source_name}{split}[{inner}]"

    def item(self, index: int) -> Any:
        """An item as the user's code gives it. Raises `BadSample`."""
        part, inner = self.locate(index)
        with as_bad_sample():
            item = part.dataset[inner]
        if item is None:
            raise BadSample("the item is None")
        return item

    def collate_of(self, samples: Sequence[int]) -> Collate | None:
        """That of the samples' split. Folds mix the splits, and then the training split's wins."""
        return self.locate(min(samples))[0].collate

    def alone(self, index: int) -> Any:
        """An item, or the batch that the collate function makes of it alone."""
        item, collate = self.item(index), self.collate_of([index])
        with as_bad_sample():
            return item if collate is None else collate([item])

    def value(self, index: int, alone: Any, field: Field) -> Any:
        """One field of the sample, given what `alone` returned for it."""
        with as_bad_sample():
            value = pick(alone, field.path)
            if self.collate_of([index]) is None or isinstance(value, dict):
                return value
            has_a_row = getattr(value, "ndim", 1) > 0 and len(value) == 1
            return value[0] if has_a_row else value


def _reopen(name: str, pickled_parts: bytes, files: list[Path], trusted: set[str]) -> Items:
    user_code.trusted.update(trusted)
    for file in files:
        user_code.load_module(file)
    return Items(name, pickle.loads(pickled_parts), files)

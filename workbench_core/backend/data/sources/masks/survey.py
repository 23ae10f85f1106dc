"""Reads every mask once, and keeps what the decisions about them need."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from workbench_core.backend.data.problems import BadSample, problem
from workbench_core.backend.data.sources.masks.census import Census, take_census
from workbench_core.backend.data.sources.masks.codes import read_mask
from workbench_core.backend.data.sources.masks.pairing import Pair
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.data import SampleProblem

_CHUNK = 256
Result = TypeVar("Result")


class Survey(NamedTuple):
    """What one mask holds."""

    census: Census
    palette: dict[int, int] | None
    """The code of the colour of each index in use, if the file has a palette."""
    is_jpeg: bool
    size: tuple[int, int]

    @property
    def top(self) -> int:
        """The largest code."""
        return int(self.census.codes[-1])


def survey_mask(image: str, mask: str, by_colour: bool) -> Survey:
    stored = read_mask(mask)
    census = take_census(stored.codes(by_colour))
    palette = None
    if stored.palette is not None and not by_colour:
        palette = {index: int(stored.palette[index]) for index in census.codes.tolist()}
    height, width = stored.values.shape
    return Survey(census, palette, stored.is_jpeg, (height, width))


class PairReader:
    """Reads pairs of files in threads, and remembers the results until the files change."""

    def __init__(self, root: Path, problems: list[SampleProblem], progress: Progress) -> None:
        self.root = root
        self._problems = problems
        self._progress = progress

    def read(
        self, pairs: Sequence[Pair], function: Callable[..., Result], *arguments: Hashable
    ) -> dict[Pair, Result]:
        """Calls `function(image, mask, *arguments)` for each pair, and leaves out the bad ones."""

        def read_one(pair: Pair) -> object:
            image, mask = self.root / pair.image, self.root / pair.mask
            stamps = []
            with suppress(OSError):
                stamps = [(stat.st_size, stat.st_mtime_ns) for stat in (image.stat(), mask.stat())]
            return _cached(function, (str(image), str(mask), *arguments), tuple(stamps))

        results = {}
        with ThreadPoolExecutor(4, "masks") as pool:
            for start in range(0, len(pairs), _CHUNK):
                self._progress("Reading the masks", start, len(pairs))
                chunk = pairs[start : start + _CHUNK]
                for pair, result in zip(chunk, pool.map(read_one, chunk), strict=True):
                    if isinstance(result, BadSample):
                        self.leave_out(pair, result)
                    else:
                        results[pair] = cast(Result, result)
        return results

    def leave_out(self, pair: Pair, reason: object) -> None:
        self._problems.append(problem(self.root / pair.image, reason))


@lru_cache(maxsize=2**18)
def _cached(
    function: Callable[..., object], arguments: tuple[Hashable, ...], stamps: Hashable
) -> object:
    """`stamps` is only part of the cache's key, so that a changed file is read again."""
    try:
        return function(*arguments)
    except BadSample as error:
        return BadSample(str(error))  # A new one, because a traceback would keep the pixels alive.

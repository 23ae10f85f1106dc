"""Reads every sample once, and reports what the data holds and what is wrong with it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench_core.backend.data.dataset import Corpus
from workbench_core.backend.data.images import BadSample
from workbench_core.backend.data.listing import SPLITS, Problem, Progress
from workbench_core.backend.data.loaders.base import usable_cores

IMBALANCE = 3
"""The ratio of the largest class to the smallest from which it is called imbalance."""


class _Seen(NamedTuple):
    shape: tuple[int, ...]
    digest: bytes
    classes: list[int]
    moments: np.ndarray
    """Each channel's or feature's mean, and mean square."""


def audit(corpus: Corpus, progress: Progress) -> dict[str, Any]:
    """Plain JSON values; `trickbench check-data --json` prints them as they are."""
    split_of = {int(i): name for name, samples in corpus.splits.items() for i in samples}
    problems = list(corpus.listing.problems)
    counts = {name: [0] * len(corpus.classes) for name in SPLITS}
    sizes: Counter[tuple[int, ...]] = Counter()
    totals: Counter[str] = Counter()
    copies: dict[bytes, list[int]] = defaultdict(list)
    moments = np.zeros((2, corpus.shape[0]))
    for index, seen in _read_all(corpus, sorted(split_of), progress):
        if isinstance(seen, str):
            problems.append(Problem(corpus.store.name(index), seen))
            continue
        for label in seen.classes:
            counts[split_of[index]][label] += 1
        totals[split_of[index]] += 1
        sizes[seen.shape] += 1
        copies[seen.digest].append(index)
        if split_of[index] == "train":
            moments += seen.moments
    mean, square = moments / max(totals["train"], 1)
    repeated = [group for group in copies.values() if len(group) > 1]
    leaks = [group for group in repeated if len({split_of[index] for index in group}) > 1]
    unreadable = len(problems)
    problems += _leaks_in_the_source(corpus, leaks)
    return {
        "classes": corpus.classes,
        "samples": sizes.total(),
        "counts": {name: column for name, column in counts.items() if any(column)},
        "splits": dict(totals),
        "input_shape": corpus.shape,
        "sizes": None if corpus.store.features else _describe_sizes(sizes),
        "features": corpus.listing.columns,
        "mean": [] if corpus.store.tokens else mean.tolist(),
        "std": [] if corpus.store.tokens else np.sqrt(np.maximum(square - mean**2, 0)).tolist(),
        "unreadable": unreadable,
        "problems": [problem._asdict() for problem in problems],
        "leaks": [[{"path": corpus.store.name(i), "split": split_of[i]} for i in g] for g in leaks],
        "warnings": [*corpus.warnings, *_warnings(corpus, counts["train"], repeated, len(leaks))],
    }


def _read_all(
    corpus: Corpus, samples: list[int], progress: Progress
) -> Iterator[tuple[int, _Seen | str]]:
    with ThreadPoolExecutor(usable_cores(), "audit") as pool:
        for start in range(0, len(samples), 256):
            progress("Checking samples", start, len(samples))
            chunk = samples[start : start + 256]
            threaded = corpus.store.file(chunk[0]) and not corpus.store.runs_user_code
            each = pool.map if threaded else map
            yield from zip(chunk, each(partial(_look, corpus), chunk), strict=True)


def _look(corpus: Corpus, index: int) -> _Seen | str:
    try:
        sample = corpus.read(index)
        classes = corpus.targets.classes_in(index) if corpus.targets else [corpus.labels[index]]
    except BadSample as error:
        return str(error)
    digest = hashlib.sha256(repr(sample.shape).encode() + sample.tobytes()).digest()
    if corpus.store.features:
        values = sample[None].astype(np.float64)
    else:
        stride = max(min(sample.shape[:2]) // 64, 1)
        values = sample[::stride, ::stride].reshape(-1, sample.shape[2]) / 255
    return _Seen(sample.shape[:2], digest, classes, np.array([values.mean(0), (values**2).mean(0)]))


def _describe_sizes(sizes: Counter[tuple[int, ...]]) -> dict[str, Any] | None:
    if not sizes:
        return None
    by_area = sorted(sizes, key=lambda size: size[0] * size[1])
    picks = {
        "smallest": by_area[0],
        "commonest": sizes.most_common(1)[0][0],
        "largest": by_area[-1],
    }
    return {name: [w, h] for name, (h, w) in picks.items()} | {"distinct": len(sizes)}


def _leaks_in_the_source(corpus: Corpus, leaks: list[list[int]]) -> Iterator[Problem]:
    """Copies that the source's own splits part. Those are the user's to remove."""
    own = corpus.listing.splits
    for group in leaks:
        first = min(group, key=lambda index: own[index])
        for index in group:
            if own[index] != own[first]:
                twin, splits = corpus.store.name(first), (SPLITS[own[i]] for i in (first, index))
                reason = "a duplicate of {}, so it leaks from {} into {}".format(twin, *splits)
                yield Problem(corpus.store.name(index), reason)


def _warnings(
    corpus: Corpus, train: list[int], repeated: list[list[int]], leaks: int
) -> Iterator[str]:
    present = {corpus.classes[i]: count for i, count in enumerate(train) if count}
    if (
        present
        and not corpus.targets
        and max(present.values()) >= IMBALANCE * min(present.values())
    ):
        most, least = (pick(present, key=present.__getitem__) for pick in (max, min))
        yield (
            f"The classes are imbalanced: '{most}' has {present[most]:,} training samples and "
            f"'{least}' has {present[least]:,}. Accuracy will favour the large classes."
        )
    if leaks:
        yield f"Duplicates leak between splits, which flatters held-out scores. Cases: {leaks:,}."
    if torn := [group for group in repeated if len(set(corpus.labels[group])) > 1]:
        names = " and ".join(corpus.store.name(index) for index in torn[0][:2])
        yield f"Duplicates have different labels, such as {names}. Cases: {len(torn):,}."

"""Reads every sample once, and reports what the data holds and what is wrong with it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench_core.backend.data.dataset import SplitDataset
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


def audit(dataset: SplitDataset, progress: Progress) -> dict[str, Any]:
    """Plain JSON values; `trickbench check-data --json` prints them as they are."""
    split_of = {int(i): name for name, samples in dataset.splits.items() for i in samples}
    problems = list(dataset.listing.problems)
    counts = {name: [0] * len(dataset.classes) for name in SPLITS}
    sizes: Counter[tuple[int, ...]] = Counter()
    totals: Counter[str] = Counter()
    copies: dict[bytes, list[int]] = defaultdict(list)
    moments = np.zeros((2, dataset.shape[0]))
    for index, seen in _read_all(dataset, sorted(split_of), progress):
        if isinstance(seen, str):
            problems.append(Problem(dataset.store.name(index), seen))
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
    problems += _leaks_in_the_source(dataset, leaks)
    return {
        "classes": dataset.classes,
        "samples": sizes.total(),
        "counts": {name: column for name, column in counts.items() if any(column)},
        "splits": dict(totals),
        "input_shape": dataset.shape,
        "sizes": None if dataset.store.features else _describe_sizes(sizes),
        "features": dataset.listing.columns,
        "mean": [] if dataset.store.tokens else mean.tolist(),
        "std": [] if dataset.store.tokens else np.sqrt(np.maximum(square - mean**2, 0)).tolist(),
        "unreadable": unreadable,
        "problems": [problem._asdict() for problem in problems],
        "leaks": [
            [{"path": dataset.store.name(i), "split": split_of[i]} for i in g] for g in leaks
        ],
        "warnings": [*dataset.warnings, *_warnings(dataset, counts["train"], repeated, len(leaks))],
    }


def _read_all(
    dataset: SplitDataset, samples: list[int], progress: Progress
) -> Iterator[tuple[int, _Seen | str]]:
    with ThreadPoolExecutor(usable_cores(), "audit") as pool:
        for start in range(0, len(samples), 256):
            progress("Checking samples", start, len(samples))
            chunk = samples[start : start + 256]
            threaded = dataset.store.file(chunk[0]) and not dataset.store.runs_user_code
            each = pool.map if threaded else map
            yield from zip(chunk, each(partial(_look, dataset), chunk), strict=True)


def _look(dataset: SplitDataset, index: int) -> _Seen | str:
    try:
        sample = dataset.read(index)
        classes = dataset.targets.classes_in(index) if dataset.targets else [dataset.labels[index]]
    except BadSample as error:
        return str(error)
    digest = hashlib.sha256(repr(sample.shape).encode() + sample.tobytes()).digest()
    if dataset.store.features:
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


def _leaks_in_the_source(dataset: SplitDataset, leaks: list[list[int]]) -> Iterator[Problem]:
    """Copies that the source's own splits part. Those are the user's to remove."""
    own = dataset.listing.splits
    for group in leaks:
        first = min(group, key=lambda index: own[index])
        for index in group:
            if own[index] != own[first]:
                twin, splits = dataset.store.name(first), (SPLITS[own[i]] for i in (first, index))
                reason = "a duplicate of {}, so it leaks from {} into {}".format(twin, *splits)
                yield Problem(dataset.store.name(index), reason)


def _warnings(
    dataset: SplitDataset, train: list[int], repeated: list[list[int]], leaks: int
) -> Iterator[str]:
    present = {dataset.classes[i]: count for i, count in enumerate(train) if count}
    if (
        present
        and not dataset.targets
        and max(present.values()) >= IMBALANCE * min(present.values())
    ):
        most, least = (pick(present, key=present.__getitem__) for pick in (max, min))
        yield (
            f"The classes are imbalanced: '{most}' has {present[most]:,} training samples and "
            f"'{least}' has {present[least]:,}. Accuracy will favour the large classes."
        )
    if leaks:
        yield f"Duplicates leak between splits, which flatters held-out scores. Cases: {leaks:,}."
    if torn := [group for group in repeated if len(set(dataset.labels[group])) > 1]:
        names = " and ".join(dataset.store.name(index) for index in torn[0][:2])
        yield f"Duplicates have different labels, such as {names}. Cases: {len(torn):,}."

"""Learns a column's encoding from its training rows, and puts the encoding into words."""

import numpy as np

from workbench_core.backend.data.sources.features.encodings import (
    CYCLE_DAYS,
    DateEncoding,
    Encoding,
    NumberEncoding,
    WordEncoding,
)
from workbench_core.backend.data.sources.features.kinds import TypedColumn
from workbench_core.spec.experiment.formatting import counted

MOST_WORDS = 100
_FEWEST_ROWS_FOR_RARITY = 20


def learn_encoding(column: TypedColumn, train: np.ndarray) -> Encoding | None:
    """None if the column has no value in any training row."""
    values = column.values[train]
    if column.holds == "words":
        return _learn_words(column, values)
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    if column.holds == "booleans":
        return NumberEncoding(name=column.name, holds="booleans", fill=float(values.mean() > 0.5))
    fill = float(np.median(values))
    if column.holds == "numbers":
        return NumberEncoding(name=column.name, holds="numbers", fill=fill, unit=column.unit)
    # A cycle says something new only if the dates go round it, and fall on several points of it.
    cycles = [
        cycle
        for cycle, days in CYCLE_DAYS.items()
        if np.ptp(values) > 0.9 * max(days, 1.2) and np.ptp(values % days) > 0.02 * days
    ]
    return DateEncoding(name=column.name, fill=fill, cycles=cycles, day_first=column.day_first)


def _learn_words(column: TypedColumn, codes: np.ndarray) -> WordEncoding | None:
    """Keeps the commonest words. One that occurs once could only teach a row by heart."""
    assert column.words is not None
    counts = np.bincount(codes[codes >= 0], minlength=len(column.words))
    if not counts.any():
        return None
    fewest = 2 if len(codes) >= _FEWEST_ROWS_FOR_RARITY else 1
    common = np.flatnonzero(counts >= fewest)
    by_count = sorted(zip(-counts[common], column.words.take(common).to_pylist(), strict=True))
    words = sorted(word for _, word in by_count[:MOST_WORDS])
    other = bool(len(words) < np.count_nonzero(counts))
    return WordEncoding(name=column.name, words=words, other=other, gap=bool((codes < 0).any()))


def describe(encoding: Encoding, column: TypedColumn) -> str:
    """What is done to a column, for `ColumnReading.note`."""
    if isinstance(encoding, WordEncoding):
        gaps = int((column.values < 0).sum())
        parts = [f"one-hot, {counted(len(encoding.words), 'word')}"]
        if encoding.other:
            parts.append("rare words count as one")
        if gaps:
            fate = "taken as one more word" if encoding.gap else "matching no word"
            parts.append(f"{counted(gaps, 'gap')}, {fate}")
        return "; ".join(parts)

    if isinstance(encoding, DateEncoding):
        parts = ["as days" + "".join(f", time of {cycle}" for cycle in encoding.cycles)]
        if encoding.day_first is not None:
            parts.append("day first" if encoding.day_first else "month first")
        fill = "the median"
    else:
        parts = [f"in {encoding.unit}"] if encoding.unit else []
        fill = f"{encoding.fill:.6g}"
        if encoding.holds == "booleans":
            fill = "true" if encoding.fill else "false"
    if gaps := int(np.isnan(column.values).sum()):
        parts.append(f"{counted(gaps, 'gap')} filled with {fill}")
    elif column.values.min() == column.values.max():
        parts.append("the same in every row")
    return "; ".join(parts)

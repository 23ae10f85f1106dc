"""Writes small tables from their columns."""

import csv
from itertools import cycle, islice

import numpy as np


def noise(seed, count=60):
    return np.random.default_rng(seed).normal(size=count).round(3).tolist()


def shuffled_labels(count=60):
    """Two classes that nothing in the order of the rows tells."""
    return np.random.default_rng(99).permutation(["a", "b"] * (count // 2)).tolist()


def write_table(path, columns, count=60, foot=(), delimiter=",", header=True):
    """Each column's cells are repeated until there are `count` rows."""
    rows = zip(*(islice(cycle(cells), count) for cells in columns.values()), strict=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        if header:
            writer.writerow(columns)
        writer.writerows([*rows, *foot])
    return path


def roles(dataset):
    return {column.name: column.role for column in dataset.listing.columns}


def inputs_of(dataset):
    """Each of the model's inputs by its name, with its value in every row."""
    rows = np.stack([dataset.read(index) for index in range(len(dataset.store))])
    return dict(zip(dataset.inputs.input_names, rows.T.tolist(), strict=True))

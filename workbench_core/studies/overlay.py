"""Compares runs: their curves as lines to draw, and the options in which they differ."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench_core.client.library import Curves
from workbench_core.client.run_settings import compared_cell, differing_keys, flat_settings
from workbench_core.client.series import envelope

AXES = {"step": "Step", "epoch": "Epoch", "seconds": "Time (s)"}
"""What a curve can be drawn against, with the title of that axis."""
_VARY_WITHIN_A_GROUP = ("seed", "name", "train.device")


@dataclass(frozen=True)
class Line:
    """The curve of one run, or the mean curve of runs that differ only in their seed."""

    name: str
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    """The lowest and the highest value of any seed. A single run has none."""


def overlay(
    runs: Sequence[Curves], metric: str, axis: str, by_seeds: bool, buckets: int = 400
) -> list[Line]:
    """A line for each run that has the metric, or for each group of seeds if `by_seeds`.

    Each is thinned to about `buckets` points, in a way that keeps its spikes.
    """
    groups: dict[object, list[Curves]] = {}
    for run in _with_distinct_names(runs):
        if metric in run.metrics:
            groups.setdefault(_group_key(run) if by_seeds else run.path, []).append(run)
    lines: dict[str, Line] = {}
    for group in groups.values():
        name = _unused_name(_group_name(group), lines)
        curves = [run.along(metric, axis) for run in group]
        if len(curves) == 1:
            lines[name] = Line(name, *envelope(*curves[0], buckets))
        else:
            lines[name] = _mean_line(name, curves, buckets)
    return list(lines.values())


def _with_distinct_names(runs: Sequence[Curves]) -> list[Curves]:
    seen: Counter[str] = Counter()
    named = []
    for run in runs:
        seen[run.name] += 1
        if seen[run.name] > 1:
            named.append(replace(run, name=f"{run.name} #{seen[run.name]}"))
        else:
            named.append(run)
    return named


def _group_key(run: Curves) -> str:
    """Tricks that are off are left out, since a run lists only those that its release knew."""
    if _seed_of(run) is None:  # A watched run that was given no seed is like no other.
        return str(run.path)
    settings = {
        key: value
        for key, value in flat_settings(run.experiment).items()
        if key not in _VARY_WITHIN_A_GROUP and value is not False
    }
    return repr(settings)


def _seed_of(run: Curves) -> object:
    return flat_settings(run.experiment).get("seed")


def _group_name(group: list[Curves]) -> str:
    first = group[0]
    if len(group) == 1:
        return first.name
    # A sweep names its runs like "Starter (train.lr=0.01, seed=3)".
    name = first.name.replace(f"seed={_seed_of(first)}", "")
    name = name.replace(", )", ")").removesuffix(" ()")
    seeds = {_seed_of(run) for run in group}
    noun = "seeds" if len(seeds) == len(group) else "runs"
    return f"{name}, {len(group)} {noun}"


def _unused_name(name: str, used: Container[str]) -> str:
    candidate = name
    number = 1
    while candidate in used:
        number += 1
        candidate = f"{name} ({number})"
    return candidate


def _mean_line(name: str, curves: list[tuple[np.ndarray, np.ndarray]], buckets: int) -> Line:
    """The line ends where the shortest of the curves ends."""
    x = min((xs for xs, _ in curves), key=lambda xs: xs[-1])
    rows = np.stack([np.interp(x, *curve) for curve in curves])
    starts = np.arange(0, len(x), math.ceil(len(x) / buckets))
    ends = np.append(starts[1:], len(x))
    mean = np.add.reduceat(rows.mean(axis=0), starts) / (ends - starts)
    lowest = np.minimum.reduceat(rows.min(axis=0), starts)
    highest = np.maximum.reduceat(rows.max(axis=0), starts)
    return Line(name, x[ends - 1], mean, (lowest, highest))


def differing_options(runs: Sequence[Curves], metric: str) -> list[list[Any]]:
    """A header, then a row for each run with its last `metric` and the options that differ."""
    options = [flat_settings(run.experiment) for run in runs]
    differing = differing_keys(options)
    table: list[list[Any]] = [["Run", metric, *differing]]
    for run, values in zip(_with_distinct_names(runs), options, strict=True):
        score = float(run.metrics[metric][1][-1]) if metric in run.metrics else ""
        cells = [compared_cell(values, key) for key in differing]
        table.append([run.name, score, *cells])
    return table

"""Rules for time and memory: a loader that starves the step, and memory that keeps growing."""

import numpy as np
from pydantic import JsonValue

from workbench_core.diagnosis.finding import Finding, Fix, GaugeEvidence, severity
from workbench_core.diagnosis.history import History
from workbench_core.spec.catalog.data_trick_options import ProgressiveResizing
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.experiment.records import STEP_PARTS

_STARVED = 0.5
"""The share of a step that is spent waiting for its batch."""
_SHORTEST_WAIT_SECONDS = 0.2
_SHORTEST_WAIT_WITHOUT_A_FIX_SECONDS = 10
_GAUGES = ("memory/cuda_allocated", "memory/mps_allocated", "memory/process")
_STRETCHES = 5
_SMALLEST_GROWTH = 128 * 2**20
_LARGE_GROWTH = 512 * 2**20


def _settled_step(history: History) -> int:
    """The step by which the latest session, or change, has filled its cache of decoded files."""
    events = history.contents.tables.get("events")
    sessions = events["step"][events["kind"] == b"session"].tolist() if events else []
    begun = max([0, *history.change_steps, *(step for step in sessions if step < history.step)])
    experiment, splits = history.experiment, history.contents.tables.get("splits")
    if experiment is None or splits is None or "file" not in splits.columns():
        return begun
    is_cached = history.plan["loader"]["name"] == "fast" and experiment.data.cache != "off"
    return begun + history.plan["steps_per_epoch"] if is_cached else begun


def loader_bound(history: History) -> Finding | None:
    table = history.contents.tables.get("timing")
    if table is None or history.experiment is None or len(table) < 2:
        return None
    # Each row has the means of the steps since the row before. The first includes starting up.
    first_steps, last_steps = table["step"][:-1], table["step"][1:]
    is_settled = first_steps >= _settled_step(history)
    if not is_settled.any():
        return None
    counts = (last_steps - first_steps)[is_settled]
    seconds = {part: table[part][1:][is_settled] * counts for part in STEP_PARTS}
    waiting, total = seconds["data"], np.maximum(sum(seconds.values()), 1e-9)
    share = float(waiting.sum() / total.sum())
    fix = _feed_faster(history)
    shortest = _SHORTEST_WAIT_SECONDS if fix.values else _SHORTEST_WAIT_WITHOUT_A_FIX_SECONDS
    # The median passes over a single stall, as when the disk wakes up.
    if min(share, np.median(waiting / total)) < _STARVED or waiting.sum() < shortest:
        return None
    wait, work = (1000 * each.sum() / counts.sum() for each in (waiting, total - waiting))
    message = (
        f"Each step waits {wait:.3g} ms for its batch, and computes for {work:.3g} ms. So "
        f"{share:.0%} of the time goes to loading, and a faster model would gain little."
    )
    evidence = (GaugeEvidence("timing", int(first_steps[is_settled][0]), int(last_steps[-1])),)
    return Finding("loader_bound", severity(bool(fix.values)), message, *fix, evidence)


def _feed_faster(history: History) -> Fix:
    assert history.experiment is not None
    data = history.experiment.data
    values: dict[str, JsonValue] = {}
    steps = []
    if data.loader == "dataloader":
        values["data.loader"] = "auto"
        steps.append("let Trickbench choose the loader")
    if data.cache == "off":
        values["data.cache"] = "auto"
        steps.append("keep the decoded samples in a cache")
    if data.workers in (0, 1):
        values["data.workers"] = "auto"
        steps.append("load on every core")
    if not data.persistent_workers and history.plan["loader"]["name"] == "dataloader":
        values["data.persistent_workers"] = True
        steps.append("keep the workers between epochs")
    if not steps:
        return Fix("Store smaller images, augment less, or use a machine with more cores.", {})
    sentence = ", and ".join(steps)
    return Fix(f"{sentence[0].upper()}{sentence[1:]}.", values)


def memory_growing(history: History) -> Finding | None:
    if history.options(ProgressiveResizing) is not None:  # Its images grow on purpose.
        return None
    return next(filter(None, (_growth_of(history, gauge) for gauge in _GAUGES)), None)


def _growth_of(history: History, gauge: str) -> Finding | None:
    """Memory that rose in every stretch of the run. Caches and allocators level off instead."""
    table = history.contents.tables.get(gauge)
    if table is None:
        return None
    is_settled = table["step"] > _settled_step(history)
    steps, sizes = table["step"][is_settled][1:], table["value"][is_settled][1:]
    if len(sizes) < _STRETCHES:
        return None
    floors = np.array([part.min() for part in np.array_split(sizes, _STRETCHES)], float)
    starts = np.array([part[0] for part in np.array_split(steps, _STRETCHES)])
    growth = floors[-1] - floors[0]
    # The process that trains also holds the run's records.
    tables = history.contents.tables.values()
    records = sum(column.nbytes for each in tables for column in each.columns().values())
    if growth < max(_SMALLEST_GROWTH + 2 * records, 0.1 * floors[0]):
        return None
    slopes = np.diff(floors) / np.diff(starts)
    if not slopes.min() > growth / (starts[-1] - starts[0]) / 3:
        return None
    whose = "The process's" if gauge == "memory/process" else "The GPU's allocated"
    per_step = describe_bytes((sizes[-1] - sizes[0]) / max(steps[-1] - steps[0], 1))
    message = (
        f"{whose} memory has grown steadily, from {describe_bytes(sizes[0])} at step "
        f"{steps[0]:,} to {describe_bytes(sizes[-1])}. That is {per_step} a step."
    )
    words = (
        "Look in your own code for a list or an attribute that keeps a tensor from every step. "
        "Keep tensor.item() instead."
    )
    level = severity(growth > min(_LARGE_GROWTH, floors[0] / 2))
    evidence = (GaugeEvidence(gauge, int(steps[0]), int(steps[-1])),)
    return Finding("memory_growing", level, message, words, evidence=evidence)

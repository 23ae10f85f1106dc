"""Lines for comparing runs: one for each run, or a mean and a band for each group of seeds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench_core.client.library import Curves
from workbench_core.client.series import envelope
from workbench_core.spec.experiment.changes import describe_values, flattened

AXES = {"step": "Step", "epoch": "Epoch", "seconds": "Time (s)"}


@dataclass(frozen=True)
class Line:
    name: str
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    """From the lowest to the highest value of any seed."""


def overlay(
    runs: Sequence[Curves], metric: str, axis: str, by_seeds: bool, buckets: int = 400
) -> list[Line]:
    """Thinned to about `buckets` points, with every spike kept."""
    groups: dict[object, list[Curves]] = {}
    for run in (run for run in _named_apart(runs) if metric in run.metrics):
        settings = {
            k: v
            for k, v in flattened(run.experiment).items()
            if k not in ("seed", "name", "train.device") and v is not False
        }
        groups.setdefault(repr(settings) if by_seeds else run.path, []).append(run)
    lines: dict[str, Line] = {}
    for first, *rest in groups.values():
        name = first.name
        if rest:
            name = (
                name.replace(f"seed={first.experiment['seed']}", "")
                .replace(", )", ")")
                .removesuffix(" ()")
            )
            apart = len({run.experiment["seed"] for run in (first, *rest)}) > len(rest)
            name = f"{name}, {len(rest) + 1} {'seeds' if apart else 'runs'}"
        name = next(
            n for n in (name, *(f"{name} ({i})" for i in range(2, len(runs) + 2))) if n not in lines
        )
        if rest:
            lines[name] = _together(
                name, [run.along(metric, axis) for run in (first, *rest)], buckets
            )
        else:
            lines[name] = Line(name, *envelope(*first.along(metric, axis), buckets))
    return list(lines.values())


def _named_apart(runs: Sequence[Curves]) -> list[Curves]:
    seen: Counter[str] = Counter()
    named = []
    for run in runs:
        seen[run.name] += 1
        named.append(
            replace(run, name=f"{run.name} #{seen[run.name]}") if seen[run.name] > 1 else run
        )
    return named


def _together(name: str, curves: list[tuple[np.ndarray, np.ndarray]], buckets: int) -> Line:
    """As far as the shortest goes."""
    x = min((each for each, _ in curves), key=lambda each: each[-1])
    rows = np.stack([np.interp(x, *curve) for curve in curves])
    starts = np.arange(0, len(x), -(-len(x) // buckets))
    ends = np.r_[starts[1:], len(x)]
    mean = np.add.reduceat(rows.mean(axis=0), starts) / (ends - starts)
    band = (
        np.minimum.reduceat(rows.min(axis=0), starts),
        np.maximum.reduceat(rows.max(axis=0), starts),
    )
    return Line(name, x[ends - 1], mean, band)


def differing_options(runs: Sequence[Curves], metric: str) -> list[list[Any]]:
    """A table with its header first: each run's last `metric`, and only the options that differ."""
    tables = [_options(run.experiment) for run in runs]
    keys = dict.fromkeys(key for table in tables for key in table if key != "name")
    differing = [
        key
        for key in keys
        if len(
            {repr(table.get(key, False)) for table in tables if key in table or key.count(".") < 2}
        )
        > 1
    ]
    rows = [
        [
            run.name,
            float(run.metrics[metric][1][-1]) if metric in run.metrics else "",
            *(_cell(table.get(key, False)) for key in differing),
        ]
        for run, table in zip(_named_apart(runs), tables, strict=True)
    ]
    return [["Run", metric, *differing], *rows]


def _options(table: dict[str, Any]) -> dict[str, Any]:
    flat = flattened(table)
    flat |= {
        f"model.{key}": value for key, value in flat.pop("model", {}).items() if value != "auto"
    }
    tricks = {
        key: value
        for key, value in flat.items()
        if key.startswith("tricks.") and isinstance(value, dict)
    }
    return (
        flat
        | dict.fromkeys(tricks, True)
        | {f"{key}.{n}": v for key, each in tricks.items() for n, v in each.items()}
    )


def _cell(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        words = (
            describe_values({"at": each["step"], **each["set"]}) if "set" in each else each["op"]
            for each in value
        )
        return f"{len(value)} nodes" if "id" in value[0] else "; ".join(words)
    return (
        {True: "on", False: "-"}[value]
        if isinstance(value, bool)
        else value
        if isinstance(value, int | float | str)
        else str(value)
    )

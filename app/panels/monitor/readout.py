"""The line of values under the curves."""

from collections.abc import Mapping

import numpy as np

from workbench_core.spec.experiment.formatting import describe_metric
from workbench_core.spec.experiment.metric_names import split_and_kind
from workbench_core.store.contents import Table

_FEWEST_STEPS_AVERAGED = 10
_MOST_STEPS_AVERAGED = 100
_SEPARATOR = "  ·  "


def split_title(split: str) -> str:
    return "spot check" if split == "spot" else split.replace("_", " ")


def describe_latest(tables: Mapping[str, Table]) -> str:
    """The newest values. Training metrics are means, since one batch's says little."""
    step = max(int(table["step"][-1]) for table in tables.values())
    window = min(max(step // 10, _FEWEST_STEPS_AVERAGED), _MOST_STEPS_AVERAGED)
    groups: dict[str, list[str]] = {}
    for name in sorted(tables, key=_order):
        split, kind = split_and_kind(name)
        steps, values = tables[name]["step"], tables[name]["value"]
        validated = tables.get(f"val/{kind}")
        if split == "spot" and validated is not None and validated["step"][-1] >= steps[-1]:
            continue  # A whole validation says more.
        heading, value = _heading(split, kind, int(steps[-1]), step), values[-1]
        first = int(np.searchsorted(steps, steps[-1] - window, side="right"))
        if split == "train" and kind != "lr" and first < len(steps) - 1:
            heading = f"train, mean of the last {min(window, step)} steps"
            with np.errstate(all="ignore"):
                value = values[first:].mean(dtype=np.float64)
        groups.setdefault(heading, []).append(_describe(kind, value))
    return _join(step, groups)


def describe_near(tables: Mapping[str, Table], cursor: float) -> tuple[int, str]:
    """The recorded step that is nearest to `cursor`, and each metric's nearest value."""
    rows = {name: _nearest(table["step"], cursor) for name, table in tables.items()}
    steps = {name: int(tables[name]["step"][row]) for name, row in rows.items()}
    step = min(steps.values(), key=lambda each: abs(each - cursor))
    groups: dict[str, list[str]] = {}
    for name in sorted(tables, key=_order):
        split, kind = split_and_kind(name)
        heading = _heading(split, kind, steps[name], step)
        groups.setdefault(heading, []).append(_describe(kind, tables[name]["value"][rows[name]]))
    return step, _join(step, groups)


def _heading(split: str, kind: str, recorded_at: int, step: int) -> str:
    if kind == "lr":
        return ""
    heading = split_title(split)
    if recorded_at != step:
        return f"{heading} at step {recorded_at:,}"
    return "train, this step" if split == "train" else heading


def _describe(kind: str, value: float) -> str:
    return f"{kind.replace('_', ' ')} {describe_metric(kind, value)}"


def _join(step: int, groups: dict[str, list[str]]) -> str:
    parts = [f"Step {step:,}"]
    for heading, values in groups.items():
        parts.append(f"{heading}: {', '.join(values)}" if heading else ", ".join(values))
    return _SEPARATOR.join(parts)


def _order(name: str) -> tuple[bool, bool, bool, bool, str]:
    """What matters most comes first, because a narrow panel cuts the line's end off."""
    split, kind = split_and_kind(name)
    return kind == "lr", split == "curve", split == "train", kind.endswith("loss"), name


def _nearest(steps: np.ndarray, step: float) -> int:
    """The index of the step that is nearest to `step`."""
    # Searching for a float would make numpy convert the whole array.
    whole_step = round(min(max(step, 0), 2**62))
    after = min(int(np.searchsorted(steps, whole_step)), len(steps) - 1)
    if after > 0 and step - steps[after - 1] < steps[after] - step:
        return after - 1
    return after

"""Puts heat maps and importances into words, the same for the window, the command and Python."""

import math

import numpy as np

from workbench_core.spec.experiment.formatting import counted, describe_metric
from workbench_core.spec.protocol.explaining import METHOD_TITLES, HeatMap, Importances
from workbench_core.studies.numbers import metric_name, quality_scale

_SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
IMPORTANCE_CAUTION = (
    "This is what this model relies on, and not what causes the target. Columns that say the "
    "same thing share their importance."
)


def describe_heat_map(heat_map: HeatMap) -> str:
    """What the map is of, in a line."""
    target = heat_map.target
    if heat_map.probability is not None:
        target += f" ({heat_map.probability:.0%})"
    text = f"{METHOD_TITLES[heat_map.method]} for {target}"
    if layer := heat_map.layer:
        text += f", at {layer.name} ({layer.rows}×{layer.columns})"
    return f"{text}."


def describe_answer(heat_map: HeatMap) -> str:
    """Whose answer the map explains."""
    return f"At step {heat_map.step:,}, {heat_map.run} answers: {heat_map.prediction}."


def how_to_read(heat_map: HeatMap) -> str:
    if heat_map.unit:
        return f"Red parts speak for {heat_map.target}, and blue parts against."
    return f"Bright parts speak for {heat_map.target}."


def describe_peak(heat_map: HeatMap) -> str:
    """Where in the image the map is highest, for a reader who cannot see it. It may be empty."""
    heat = heat_map.heat.to_array()
    if heat_map.picture is None or heat.max() <= 0:
        return ""
    original = heat_map.picture.original
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    frame, (height, width) = original.frame, original.size
    across = frame.left + (column + 0.5) / heat.shape[1] * (frame.right - frame.left)
    down = frame.top + (row + 0.5) / heat.shape[0] * (frame.bottom - frame.top)
    if not (0 <= across < 1 and 0 <= down < 1):
        return f"The map is highest in the padding around {heat_map.picture.name}."
    return (
        f"The map is highest at x = {int(across * width)}, y = {int(down * height)} of "
        f"{heat_map.picture.name}, which has {width}×{height} pixels."
    )


def heat_map_sentences(heat_map: HeatMap) -> list[str]:
    sentences = [describe_heat_map(heat_map), describe_answer(heat_map), describe_peak(heat_map)]
    return [sentence for sentence in [*sentences, *heat_map.notes] if sentence]


def heat_map_table(heat_map: HeatMap) -> list[list[object]]:
    """A row and a column for each of those of the model's input."""
    heat = heat_map.heat.to_array().astype(float).round(5)
    header: list[object] = ["row", *map(str, range(heat.shape[1]))]
    return [header, *([number, *row] for number, row in enumerate(heat.tolist()))]


def heat_map_json(heat_map: HeatMap) -> dict[str, object]:
    """The map is a list of rows. Of the picture, only its name and its frame are given."""
    fields = heat_map.model_dump(exclude={"heat", "picture"})
    if picture := heat_map.picture:
        fields |= {"image": picture.name, "frame": picture.original.frame.model_dump()}
    return fields | {"heat": heat_map.heat.to_array().astype(float).round(5).tolist()}


def describe_importances(importances: Importances) -> str:
    score = describe_metric(importances.metric, importances.baseline)
    rows = counted(importances.samples, f"{_SPLIT_NAMES[importances.split]} row")
    return (
        f"On {rows}, the {metric_name(importances.metric)} of {importances.run} is {score}. Each "
        f"column was shuffled {importances.repeats} times."
    )


def importance_axis(importances: Importances) -> tuple[int, str]:
    """The factor that importances are shown with, and their title."""
    scale, unit = quality_scale(importances.metric)
    change = "Fall" if importances.higher_is_better else "Rise"
    title = f"{change} in {metric_name(importances.metric)} when shuffled"
    return scale, f"{title} ({unit.strip()})" if unit else title


def importance_table(importances: Importances) -> list[list[object]]:
    """For a file: the figures are in the metric's own units."""
    rows: list[list[object]] = [["column", "importance", "std"]]
    return rows + [[each.name, each.mean, each.std] for each in importances.columns]


def importance_texts(importances: Importances) -> list[tuple[str, str]]:
    """Each column's mean and standard deviation. All have the decimals that the largest needs."""
    scale, _ = importance_axis(importances)
    largest = max(max(abs(each.mean), each.std) for each in importances.columns) * scale
    decimals = max(2 - math.floor(math.log10(largest)), 0) if largest else 0
    return [
        (f"{each.mean * scale:z.{decimals}f}", f"{each.std * scale:.{decimals}f}")
        for each in importances.columns
    ]


def readable_importances(importances: Importances) -> list[list[object]]:
    _, title = importance_axis(importances)
    rows: list[list[object]] = [["Column", title, "Standard deviation"]]
    for column, texts in zip(importances.columns, importance_texts(importances), strict=True):
        rows.append([column.name, *texts])
    return rows

"""Writes the playground's data sets: points in a plane, each of which has a class."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from workbench_core.backend.data import keyed
from workbench_core.spec.experiment.data_options import DataOptions

TEST_POINTS = 1000
_CLASS_NAMES = "ABC"
_COPY_SPREAD = 0.008
"""The standard deviation of a near-copy's distance from its original, along each axis."""
_ALONG, _ACROSS, _NOISE, _WRONG, _OTHER_CLASS, _COPY = range(6)
_TRAINING_KEY, _TEST_KEY = 2001, 2002

Shape = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes each point's class and two uniform numbers, and gives points x 2, within about -1 to 1."""


def _polar(radius: np.ndarray | float, angle: np.ndarray) -> np.ndarray:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


def _spirals(classes: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    radius = np.sqrt(0.01 + 0.99 * along)  # The root spreads the points evenly along an arm.
    return _polar(radius, 3 * np.pi * radius + np.pi * classes)


def _moons(classes: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    upper_moon = _polar(1.0, np.pi * along) - (0.5, 0.25)
    return upper_moon * np.where(classes == 0, 1, -1)[:, None] / 1.5


def _circles(classes: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    return _polar(np.where(classes == 0, 0.4, 0.9), 2 * np.pi * along)


def _xor(classes: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    def off_the_axis(distance: np.ndarray) -> np.ndarray:
        return 0.05 + 0.95 * distance

    side = np.where(along < 0.5, -1, 1)
    x = side * off_the_axis(2 * along % 1)
    y = side * np.where(classes == 0, 1, -1) * off_the_axis(across)
    return np.stack([x, y], axis=1)


def _blobs(classes: np.ndarray, along: np.ndarray, across: np.ndarray) -> np.ndarray:
    centres = _polar(0.6, np.pi / 2 + 2 * np.pi * classes / 3)
    return centres + _polar(0.35 * np.sqrt(across), 2 * np.pi * along)


_SHAPES: dict[str, tuple[Shape, int]] = {
    "2d-spirals": (_spirals, 2),
    "2d-moons": (_moons, 2),
    "2d-circles": (_circles, 2),
    "2d-xor": (_xor, 2),
    "2d-blobs": (_blobs, 3),
}
"""Each data set's shape, and its number of classes."""


def _normal_pairs(rows: np.ndarray, *keys: int) -> np.ndarray:
    """Two independent standard normal numbers for each row, by the Box-Muller transform."""
    radius = np.sqrt(-2 * np.log1p(-keyed.uniform(rows, *keys, 0)))
    return _polar(radius, 2 * np.pi * keyed.uniform(rows, *keys, 1))


def _draw(name: str, count: int, options: DataOptions, key: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and their labels. Each point is keyed by its row, so more noise only moves it."""
    shape, class_count = _SHAPES[name]
    rows = np.arange(count)
    classes = rows % class_count
    points = shape(classes, keyed.uniform(rows, key, _ALONG), keyed.uniform(rows, key, _ACROSS))
    points = points + options.noise * _normal_pairs(rows, key, _NOISE)
    wrong = keyed.shuffled(rows, key, _WRONG)[: round(options.wrong_labels * count)]
    shift = 1 + (keyed.uniform(wrong, key, _OTHER_CLASS) * (class_count - 1)).astype(int)
    labels = classes.copy()
    labels[wrong] = (classes[wrong] + shift) % class_count
    return points, labels


def write_points(name: str, options: DataOptions, file: Path) -> None:
    """Writes a table of `options.points` points with their near-copies, and a test split."""
    points, labels = _draw(name, options.points, options, _TRAINING_KEY)
    originals = np.repeat(np.arange(options.points), options.copies)
    points, labels = points[originals], labels[originals]
    if options.copies > 1:
        points += _COPY_SPREAD * _normal_pairs(np.arange(len(points)), _TRAINING_KEY, _COPY)
    test_points, test_labels = _draw(name, TEST_POINTS, options, _TEST_KEY)
    lines = ["point_id,x1,x2,label,split"]
    for split, ids, positions, classes in (
        ("train", originals, points, labels),
        ("test", options.points + np.arange(TEST_POINTS), test_points, test_labels),
    ):
        for point_id, (x1, x2), label in zip(ids, positions, classes, strict=True):
            lines.append(f"{point_id + 1},{x1:.4f},{x2:.4f},{_CLASS_NAMES[label]},{split}")
    file.write_bytes("\n".join([*lines, ""]).encode())

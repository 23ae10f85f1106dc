"""How much of the variation in a sweep's scores each key explains, by an analysis of variance.

A key's importance is epsilon squared: the sum of squares that is lost when the key and its
interactions are left out of the model, less what chance would give, as a share of the total. Chance
has two sources, the seeds and the choice of validation samples, and an F test guards against each.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import fmean, harmonic_mean

import numpy as np
from pydantic import JsonValue

from workbench_core.studies.sweeps.axes import is_number
from workbench_core.studies.sweeps.settings import Setting, identity

_ALPHA = 0.05
"""The chance that any key of a sweep in which none matters is called important."""
_MOST_SEGMENTS = 6
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Importances:
    """Shares of the variance among a sweep's runs. An interaction counts for each of its keys."""

    keys: dict[str, float | None]
    """Each key's share, largest first. None if its effect cannot be told from chance."""
    seeds: float | None
    """The share that is variation between seeds. None if no setting has two."""


@dataclass(frozen=True)
class _Noise:
    """The variance of one setting's mean score, as estimated with some degrees of freedom."""

    variance: float
    freedom: float


_Model = Callable[[Sequence[str]], tuple[np.ndarray, int]]
"""Fits the scores from some keys. It returns the fitted values and its number of parameters."""


def measure_importances(settings: Sequence[Setting], keys: Sequence[str]) -> Importances | None:
    """Returns None if there are too few scores to estimate their noise."""
    settings = [setting for setting in settings if setting.scores]
    if len(settings) < 2:
        return None
    table, seed_noise = _average_over_seeds(settings)
    columns = {key: [setting.values[key] for setting in settings] for key in keys}
    is_full_grid = len(settings) == math.prod(map(_count_levels, columns.values()))

    model: _Model
    if is_full_grid and seed_noise is not None:
        model = partial(_fit_means, table, columns)
        fitted, parameters = model(keys)
        noise = seed_noise
    else:
        # What a smooth model misses is alike on all seeds, so it must count as noise too.
        model = partial(_fit_terms, table, _choose_terms(columns))
        fitted, parameters = model(keys)
        freedom = len(settings) - parameters
        if freedom < 1:
            return None
        noise = _Noise(_sum_of_squares(table[:, 0] - fitted[:, 0]) / freedom, freedom)

    total = float(np.var([score.value for each in settings for score in each.scores.values()]))
    shares: dict[str, float | None] = dict.fromkeys(keys)
    if total <= _ROUNDING * fmean(table[:, 0] ** 2):
        return Importances(shares, None)
    for key in keys:
        without_key, fewer_parameters = model([other for other in keys if other != key])
        explained = _beyond_chance(
            fitted - without_key, parameters - fewer_parameters, noise, _ALPHA / len(keys)
        )
        share = explained / len(settings) / total
        if not is_full_grid:  # Each parameter of the other keys has taken up some of it by luck.
            share *= (len(settings) - 1) / (len(settings) - fewer_parameters)
        if share > _ROUNDING:
            shares[key] = min(share, 1)
    deviations = [each.deviation for each in settings if each.deviation is not None]
    seeds = min(fmean(np.square(deviations)) / total, 1) if deviations else None
    return Importances(dict(sorted(shares.items(), key=lambda item: -(item[1] or 0))), seeds)


def _average_over_seeds(settings: Sequence[Setting]) -> tuple[np.ndarray, _Noise | None]:
    """A row for each setting, with its mean score and then its mean block errors.

    What a seed adds to every setting is taken out first, since it says nothing about any key.
    """
    repeated = [setting for setting in settings if len(setting.scores) > 1]
    offsets: dict[int, list[float]] = {}
    for setting in repeated:
        mean = fmean(score.value for score in setting.scores.values())
        for seed, score in setting.scores.items():
            offsets.setdefault(seed, []).append(score.value - mean)
    seed_effects = {seed: fmean(each) for seed, each in offsets.items()}

    rows = []
    within = 0.0
    for setting in settings:
        runs = np.array(
            [
                [score.value - seed_effects.get(seed, 0), *score.block_errors]
                for seed, score in setting.scores.items()
            ]
        )
        rows.append(runs.mean(axis=0))
        within += _sum_of_squares(runs[:, 0] - runs[:, 0].mean())
    counts = [len(setting.scores) for setting in settings]
    freedom = sum(counts) - len(settings) - max(len(seed_effects) - 1, 0)
    if freedom < 1:
        return np.array(rows), None
    return np.array(rows), _Noise(within / freedom / harmonic_mean(counts), freedom)


def _beyond_chance(effect: np.ndarray, freedom: int, noise: _Noise, alpha: float) -> float:
    """The sum of squares in the first column of `effect`, less its share of chance.

    The other columns are the same effect in each block of samples. The result is 0 unless the
    effect stands out from `noise` and also from the disagreement between those blocks.
    """
    from scipy.special import fdtri  # Slow to import, and most commands never need it.

    if freedom < 1:
        return 0
    explained = _sum_of_squares(effect[:, 0])
    from_noise = freedom * noise.variance
    if explained <= from_noise * fdtri(freedom, noise.freedom, 1 - alpha):
        return 0
    in_blocks = effect[:, 1:]
    blocks = in_blocks.shape[1]
    from_samples = _sum_of_squares(in_blocks) * blocks / (blocks - 1)
    if from_samples > 0:
        # Similar settings err on the same samples, which Greenhouse and Geisser's count allows for.
        directions = _sum_of_squares(in_blocks) ** 2 / _sum_of_squares(in_blocks.T @ in_blocks)
        if explained <= from_samples * fdtri(directions, directions * (blocks - 1), 1 - alpha):
            return 0
    return explained - max(from_noise, from_samples)


def _fit_means(
    table: np.ndarray, columns: dict[str, list[JsonValue]], keys: Sequence[str]
) -> tuple[np.ndarray, int]:
    """Fits each row by the mean of the rows that have the same values for these keys."""
    cells = [identity([columns[key][row] for key in keys]) for row in range(len(table))]
    _, cell_of_row, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), table.shape[1]))
    np.add.at(sums, cell_of_row, table)
    return (sums / sizes[:, None])[cell_of_row], len(sizes)


def _fit_terms(
    table: np.ndarray, terms: dict[tuple[str, ...], np.ndarray], keys: Sequence[str]
) -> tuple[np.ndarray, int]:
    """Fits the rows by least squares, with the terms that involve only these keys."""
    chosen = [basis for involved, basis in terms.items() if set(involved) <= set(keys)]
    design = np.column_stack([np.ones(len(table)), *chosen])
    coefficients, _, rank, _ = np.linalg.lstsq(design, table, rcond=1e-9)
    return design @ coefficients, int(rank)


def _choose_terms(columns: dict[str, list[JsonValue]]) -> dict[tuple[str, ...], np.ndarray]:
    """A curve for each key and, if there are enough settings, a surface for each pair of keys.

    Their detail depends only on the number of settings, so that it cannot be fitted to luck.
    """
    count = len(next(iter(columns.values())))
    segments = max(1, min(count // (2 * len(columns)), _MOST_SEGMENTS))
    if count > 2 * len(columns) + 3:
        segments = max(segments, 2)  # One segment cannot show that a middle value is best.
    terms: dict[tuple[str, ...], np.ndarray] = {
        (key,): _basis(values, segments) for key, values in columns.items()
    }
    room = count / 2 - sum(basis.shape[1] for basis in terms.values())
    for pair_segments in range(segments, 0, -1):
        bases = {key: _basis(values, pair_segments) for key, values in columns.items()}
        pairs = list(combinations(columns, 2))
        if sum(bases[first].shape[1] * bases[second].shape[1] for first, second in pairs) <= room:
            for first, second in pairs:
                products = bases[first][:, :, None] * bases[second][:, None, :]
                terms[first, second] = products.reshape(count, -1)
            break
    return terms


def _basis(values: list[JsonValue], segments: int) -> np.ndarray:
    """Columns that span a line of `segments` pieces over the numbers' ranks, or any categories."""
    if not all(map(is_number, values)):
        names = np.array([identity(value) for value in values])
        return (names[:, None] == np.unique(names)[1:]).astype(float)
    levels, ranks = np.unique(np.array(values, float), return_inverse=True)
    knots = np.linspace(0, len(levels) - 1, min(segments, len(levels) - 1), endpoint=False)
    return np.maximum(ranks[:, None] - knots, 0) / len(levels)


def _count_levels(values: list[JsonValue]) -> int:
    return len(set(map(identity, values)))


def _sum_of_squares(values: np.ndarray) -> float:
    return float(np.square(values).sum())

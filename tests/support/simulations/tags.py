"""Simulated multi-label models, for which the true scores are known."""

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from workbench_core.backend.tasks.tag_metrics import MeanAveragePrecision, micro_f1
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.evaluation.labels import score_labels
from workbench_core.studies.evaluation.metric_intervals import metric_bounds
from workbench_core.studies.statistics import compare_scores
from workbench_core.studies.statistics.budget import ErrorBudget

SCORES = (
    "mAP",
    "Macro-F1",
    "Micro-F1",
    "The rarest label's AP",
    "Its F1",
    "A study's mAP",
    "A gain in mAP",
)
_POPULATION = 100_000
_SEEDS = 3
_GAIN = 0.3


def draw(rng, count, rates, separation):
    """Tags, and calibrated logits. Positives lie `separation` deviations above negatives."""
    rates = np.array(rates)
    tags = rng.random((count, len(rates))) < rates
    evidence = separation * (tags - 0.5) + rng.normal(size=tags.shape)
    return tags, separation * evidence + np.log(rates / (1 - rates))


def _by_sample(metric, tags, logits):
    rows = np.arange(len(tags))
    return SampleScores(rows, rows, metric(tags, logits).values(rows))


def _arm(rng, tags, logits, gain):
    """One seed's model: it shares most of its errors with the others."""
    return logits + gain * tags + rng.normal(0, 0.5, logits.shape)


def coverage(trials, count, rates, separation):
    """How often the interval of each of `SCORES` holds the score on a very large split.

    A study's interval of one arm is for splits of the size `count`, so it must hold their mean.
    """
    rng = np.random.default_rng(0)
    tags, logits = draw(rng, _POPULATION, rates, separation)
    rarest = int(np.argmin(rates))
    each_ap = average_precision_score(tags, logits, average=None)
    each_f1 = f1_score(tags, logits > 0, average=None)
    old, new = (average_precision_score(tags, _arm(rng, tags, logits, g)) for g in (0, _GAIN))
    micro = f1_score(tags, logits > 0, average="micro")
    splits = np.arange(_POPULATION // count * count).reshape(-1, count)
    at_this_size = np.mean([MeanAveragePrecision(tags, logits).score(rows) for rows in splits])
    truths = (
        each_ap.mean(),
        each_f1.mean(),
        micro,
        each_ap[rarest],
        each_f1[rarest],
        at_this_size,
        new - old,
    )
    covered = []
    for _ in range(trials):
        intervals = _intervals(rng, *draw(rng, count, rates, separation), rarest)
        covered.append(
            [
                np.nan if bounds.low is None else bounds.low <= truth <= bounds.high
                for bounds, truth in zip(intervals, truths, strict=True)
            ]
        )
    return dict(zip(SCORES, np.nanmean(covered, axis=0).tolist(), strict=True))


def _intervals(rng, tags, logits, rarest):
    task = TASKS.get("multilabel")
    count, width = tags.shape
    labels, of_means = score_labels([""] * width, tags, logits, np.arange(count))
    micro = metric_bounds(task, "micro_f1", _by_sample(micro_f1, tags, logits))
    old, new = (
        [
            _by_sample(MeanAveragePrecision, tags, _arm(rng, tags, logits, gain))
            for _ in range(_SEEDS)
        ]
        for gain in (0, _GAIN)
    )
    own = labels[rarest].intervals
    in_a_study = metric_bounds(task, "map", _by_sample(MeanAveragePrecision, tags, logits))
    difference, _ = compare_scores(old, new, ErrorBudget())
    return [*of_means.values(), micro, own["ap"], own["f1"], in_a_study, difference]

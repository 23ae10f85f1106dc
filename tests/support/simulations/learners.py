"""Real learners on made-up tables. Runs that share training samples then err together."""

from functools import cache

import numpy as np

from tests.support.simulations.studies import covers, verdict_on
from workbench_core.backend.data.splits import hold_out, stratified_folds
from workbench_core.store.sample_scores import SampleScores

ROWS = 200
FEATURES = 10


def draw_table(random, rows, signal):
    """Two classes whose means lie `signal` apart in each feature. With 0, labels are coin flips."""
    labels = random.integers(0, 2, rows)
    return random.normal(size=(rows, FEATURES)) + signal * (labels[:, None] - 0.5), labels


def nearest_neighbour(features, labels, asked):
    distances = (features**2).sum(axis=1) - 2 * asked @ features.T
    return labels[distances.argmin(axis=1)]


def least_squares(features, labels, asked):
    centre = features.mean(axis=0)
    centred = features - centre
    weights = np.linalg.solve(centred.T @ centred, centred.T @ labels)
    return (asked - centre) @ weights + labels.mean() > 0.5


LEARNERS = (nearest_neighbour, least_squares)


def train_and_score(learner, features, labels, split):
    samples = np.sort(split)
    trains = np.ones(len(labels), bool)
    trains[samples] = False
    predicted = learner(features[trains], labels[trains], features[samples])
    return SampleScores(samples, samples, (predicted == labels[samples]).astype(float))


@cache
def true_accuracy(learner, training_rows, signal):
    """The mean over fresh training sets, on fresh samples."""
    if signal == 0:
        return 0.5
    random = np.random.default_rng(0)
    scores = []
    for _ in range(400):
        asked, truth = draw_table(random, 500, signal)
        scores.append((learner(*draw_table(random, training_rows, signal), asked) == truth).mean())
    return float(np.mean(scores))


def covers_with_learners(random, signal, folds, seeds, naive=False):
    """Compares the learners on `seeds` repeats of the folds, or with 0 folds, on redrawn splits.

    Returns whether the interval covers their difference, and (unless `naive`) each one's score.
    """
    features, labels = draw_table(random, ROWS, signal)
    samples = np.arange(ROWS)
    splits = []
    for seed in random.integers(2**31, size=seeds):
        if folds:
            splits += stratified_folds(samples, labels, folds, seed)
        else:
            splits.append(hold_out(samples, labels, 0.2, seed))
    old, new = (
        [train_and_score(learner, features, labels, split) for split in splits]
        for learner in LEARNERS
    )
    training_rows = ROWS - ROWS // (folds or 5)
    old_truth, new_truth = (true_accuracy(each, training_rows, signal) for each in LEARNERS)
    finding = verdict_on(old, new, folds=folds, naive=naive)
    outcomes = [covers(finding, new_truth - old_truth)]
    if not naive:
        outcomes += [covers(finding.old_score, old_truth), covers(finding.new_score, new_truth)]
    return outcomes

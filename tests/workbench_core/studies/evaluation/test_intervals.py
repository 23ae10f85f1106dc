"""A classifier's scores, and the intervals of an evaluation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from workbench_core.backend.tasks.language_model import perplexity
from workbench_core.backend.tasks.metrics import FromTotals
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.protocol.inference import SampleOutcome, Scored
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.evaluation.classifier import score_classifier
from workbench_core.studies.evaluation.metric_intervals import metric_bounds

PAIRS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=40)


def score(labels, predictions, groups=None, classes=5):
    pairs = enumerate(zip(labels.tolist(), predictions.tolist(), strict=True))
    outcomes = [SampleOutcome(index, *pair, 1.0) for index, pair in pairs]
    groups = np.arange(len(labels)) if groups is None else groups
    names = [str(number) for number in range(classes)]
    return score_classifier(Scored(split="val", samples=len(labels)), outcomes, groups, names, str)


def ends(bounds):
    return bounds.low, bounds.high


def figures(evaluation):
    """Each overall score, and then those of the last class, with their intervals."""
    return [
        (getattr(holder, name), *ends(bounds))
        for holder in (evaluation, evaluation.classes[-1])
        for name, bounds in holder.intervals.items()
    ]


def draw(rng, shares, recalls, count, group_size=1, correlation=0.0):
    """Labels, predictions and groups. A group has one class, and its mistakes go together."""
    classes = len(shares)
    groups = np.arange(count) // group_size
    labels = rng.choice(classes, count, p=shares)[groups]
    follows_its_group = rng.random(count) < correlation**0.5
    luck = np.where(follows_its_group, rng.random(count)[groups], rng.random(count))
    another = (labels + rng.integers(1, classes, count)) % classes
    return labels, np.where(luck < np.array(recalls)[labels], labels, another), groups


def true_scores(shares, recalls):
    """The scores of `figures` on endless samples from `draw`."""
    shares, recalls = np.array(shares), np.array(recalls)
    hits = shares * recalls
    misses = shares - hits
    predicted = hits + (misses.sum() - misses) / (len(shares) - 1)
    f1 = 2 * hits / (shares + predicted)
    return [hits.sum(), recalls.mean(), f1.mean(), hits[-1] / predicted[-1], recalls[-1], f1[-1]]


@pytest.mark.filterwarnings("ignore")
@given(PAIRS)
def test_the_scores_agree_with_scikit_learn(pairs):
    labels, predictions = np.array(pairs).T
    ours = score(labels, predictions)
    assert ours.confusion == metrics.confusion_matrix(labels, predictions, labels=range(5)).tolist()
    assert ours.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(labels, predictions)
    )
    assert ours.macro_f1 == pytest.approx(metrics.f1_score(labels, predictions, average="macro"))
    theirs = metrics.precision_recall_fscore_support(
        labels, predictions, labels=range(5), zero_division=0
    )
    rows = [(row.precision, row.recall, row.f1, row.support) for row in ours.classes]
    np.testing.assert_allclose(rows, np.array(theirs).T)


@given(PAIRS, st.integers(1, 40))
def test_every_interval_has_a_width_and_holds_its_score(pairs, group_size):
    labels, predictions = np.array(pairs).T
    for value, low, high in figures(
        score(labels, predictions, np.arange(len(pairs)) // group_size)
    ):
        assert 0 <= low <= value <= high <= 1 and low < high


@given(st.integers(0, 60), st.integers(1, 60))
def test_a_share_has_wilsons_interval_which_is_lengthened_near_the_ends(hits, misses):
    ours = score(np.zeros(hits + misses, int), np.repeat([0, 1], [hits, misses]))
    wilson = stats.binomtest(hits, hits + misses).proportion_ci(method="wilson")
    for bounds in (ours.intervals["accuracy"], ours.classes[0].intervals["recall"]):
        assert bounds.low <= wilson.low + 1e-12 and bounds.high >= wilson.high - 1e-12
        if min(hits, misses) > 3:
            assert ends(bounds) == pytest.approx(wilson)


@pytest.mark.parametrize("group_size", [1, 5])
def test_the_intervals_are_near_those_of_scipys_bootstrap_of_groups(group_size):
    labels, predictions, groups = draw(
        np.random.default_rng(0), [0.5, 0.3, 0.2], [0.9, 0.8, 0.7], 2000, group_size, 0.6
    )
    cells = np.zeros((groups.max() + 1, 3, 3))
    np.add.at(cells, (groups, labels, predictions), 1)

    def scores_of(chosen):
        matrix = cells[chosen].sum(axis=0)
        hits, support, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        recall, f1 = hits / support, 2 * hits / (support + predicted)
        last = [hits[-1] / predicted[-1], recall[-1], f1[-1]]
        return [hits.sum() / matrix.sum(), recall.mean(), f1.mean(), *last]

    theirs = stats.bootstrap(
        [np.arange(len(cells))], scores_of, n_resamples=2000, method="percentile", rng=0
    ).confidence_interval
    _, low, high = np.array(figures(score(labels, predictions, groups, classes=3))).T
    assert (np.abs([low - theirs.low, high - theirs.high]) < 0.15 * (high - low)).all()


CASES = {
    "ordinary": ([0.5, 0.5], [0.8, 0.8], 100),
    "nearly perfect": ([0.5, 0.5], [0.998, 0.998], 100),
    "ten classes at 97%": ([0.1] * 10, [0.97] * 10, 200),
    "a rare class": ([0.95, 0.05], [0.98, 0.8], 200),
    "five rare classes": ([0.85] + [0.03] * 5, [0.95] + [0.6] * 5, 150),
    "fifty small classes": ([0.02] * 50, [0.7] * 50, 250),
    "thirty patients": ([0.5, 0.5], [0.85, 0.85], 300, 10, 0.3),
    "patients who fail whole": ([0.5, 0.5], [0.98, 0.98], 300, 10, 0.9),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_intervals_cover_the_truth(case):
    """Run with -s to see the figures in docs/intervals.md."""
    shares, recalls, *design = CASES[case]
    rng = np.random.default_rng(0)
    truth = np.array(true_scores(shares, recalls))
    covered = []
    for _ in range(1000):
        evaluation = score(*draw(rng, shares, recalls, *design), classes=len(shares))
        _, low, high = np.array(figures(evaluation)).T
        covered.append((low <= truth) & (truth <= high))
    coverage = np.mean(covered, axis=0)
    print(case, coverage)
    assert coverage.min() >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("count", [30, 100, 500])
def test_a_regressions_intervals_cover_the_truth(count):
    """The errors are Laplace's, with the variance 2, and the targets have the variance 10."""

    def r_squared(totals):
        squared_errors, sums, squares, counts = totals.T
        return 1 - squared_errors / (squares - sums**2 / counts)

    rng = np.random.default_rng(0)
    samples = np.arange(count)
    covered = []
    for _ in range(1000):
        errors = rng.laplace(size=count)
        targets = rng.normal(scale=8**0.5, size=count) + errors
        terms = np.column_stack([errors**2, targets, targets**2, np.ones(count)])
        r2 = FromTotals(terms, r_squared).values(samples)
        for name, values, truth in (("mae", np.abs(errors), 1), ("r2", r2, 0.8)):
            scores = SampleScores(samples, samples, values)
            bounds = metric_bounds(TASKS.get("regression"), name, scores)
            covered.append(bounds.low <= truth <= bounds.high)
    coverage = np.reshape(covered, (-1, 2)).mean(axis=0)
    print(count, coverage)
    assert coverage.min() >= 0.93


def test_a_perplexitys_interval_is_close_to_that_of_its_loss():
    samples, task = np.arange(12), TASKS.get("language_model")
    losses = np.random.default_rng(0).normal(4.5, 0.6, len(samples))
    values = perplexity(np.column_stack([losses, np.ones_like(losses)])).values(samples)
    of_loss = metric_bounds(task, "loss", SampleScores(samples, samples, losses))
    bounds = metric_bounds(task, "perplexity", SampleScores(samples, samples, values))
    expected = np.exp([of_loss.low, of_loss.high])
    assert [bounds.low, bounds.high] == pytest.approx(expected, rel=0.03)

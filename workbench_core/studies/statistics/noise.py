"""How much a mean score owes to its seeds, and how much to its validation samples.

Seeds and samples are crossed random effects. The variance of a mean over runs is the variance
between the runs, divided by their number, plus the covariance that two runs have because they share
samples. More seeds shrink the first term, and only more samples shrink the second.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics.budget import ErrorBudget, critical_value

# Runs with more of their samples in common than this have one split, short of some skipped samples.
_OVERLAP_OF_A_FIXED_SPLIT = 0.9
ROUNDING = 1e-9
"""A spread below this share of a score is an error of arithmetic, and not noise."""


@dataclass(frozen=True)
class Noise:
    """The variances behind a mean over runs. For two arms, a run stands for a pair's difference."""

    runs: int
    between_runs: float
    """The variance of the runs' scores."""
    unshared: float
    """The part of one run's variance from its samples that is independent of the other runs."""
    shared: float
    """The covariance of two runs, from the samples that both were scored or trained on."""
    degrees_of_freedom: float
    """Those of `shared`."""
    one_sample: float
    """How far one independent sample can move a score."""
    samples: int
    groups: int
    right_or_wrong: bool
    """Whether every sample scores 0 or 1, as it does for accuracy."""

    @property
    def standard_error(self) -> float:
        return math.sqrt(max(self.between_runs, self.unshared) / self.runs + self.shared)

    def seed_margin(self, budget: ErrorBudget) -> float:
        """Seeds can agree by chance, so this is never less than the samples' own scatter."""
        if self.runs == 1:
            return 0.0
        observed = critical_value(budget.alpha, self.runs - 1) * math.sqrt(self.between_runs)
        least = critical_value(budget.alpha) * math.sqrt(self.unshared)
        return max(observed, least) / math.sqrt(self.runs)

    def sample_margin(self, budget: ErrorBudget) -> float:
        """Every look has the same samples, so looking again costs nothing here.

        A set of n samples can easily miss a kind of sample that is as rare as z² in n. The second
        term allows for those, and is the margin of a score interval when none was seen.
        """
        alpha = budget.alpha_of_all_looks
        observed = critical_value(alpha, self.degrees_of_freedom) * math.sqrt(self.shared)
        unseen = critical_value(alpha) ** 2 * self.one_sample
        return math.hypot(observed, unseen)

    def margin(self, budget: ErrorBudget) -> float:
        """Half the interval's width. As in Banerjee's, each source has its own quantile of t."""
        return math.hypot(self.seed_margin(budget), self.sample_margin(budget))

    def with_more_runs(self, more: int) -> "Noise":
        return replace(self, runs=self.runs + more)

    def with_more_samples(self, more: int) -> "Noise":
        """What to expect of more samples like these, in groups of the same sizes."""
        factor = 1 + more / self.samples
        from_seeds_alone = max(self.between_runs - self.unshared, 0)
        return replace(
            self,
            between_runs=from_seeds_alone + self.unshared / factor,
            unshared=self.unshared / factor,
            shared=self.shared / factor,
            degrees_of_freedom=self.degrees_of_freedom * factor,
            one_sample=self.one_sample / factor,
        )


def measure_noise(
    runs: Sequence[SampleScores], baseline: Sequence[SampleScores] = (), folds: int = 0
) -> Noise:
    """The noise of the runs' mean score, or of its difference from the paired `baseline`."""
    everything = [*runs, *baseline]
    group_sizes = np.bincount(np.concatenate([run.groups for run in everything]))
    columns = len(group_sizes)
    scores = np.array([run.score for run in runs])
    if baseline:
        scores -= [run.score for run in baseline]

    # The rows of the runs-by-groups table are added up as they come, as the table can be large.
    totals = np.zeros(columns)
    squares = np.zeros(columns)
    for number, run in enumerate(runs):
        row = _influence_of_groups(run, columns)
        if baseline:
            row -= _influence_of_groups(baseline[number], columns)
        totals += row
        squares += row**2

    count = len(runs)
    within_a_run = float(squares.sum()) / count
    if count == 1:
        between_runs = 0.0
        shared = within_a_run
    else:
        between_runs = float(scores.var(ddof=1))
        shared = max(float((totals**2 - squares).sum()) / (count * (count - 1)), 0)
    unshared = max(within_a_run - shared, 0)

    appearances = np.bincount(np.concatenate([run.samples for run in runs]))
    samples = int(np.count_nonzero(appearances))
    # Nadeau and Bengio's correction, for runs that train on each other's validation samples.
    if folds:
        shared = max(shared, max(within_a_run, between_runs) / (folds - 1))
    elif count > 1:
        shared = max(shared, within_a_run * _validation_over_training(appearances, count))

    groups = int(np.count_nonzero(group_sizes))
    values = np.concatenate([run.values for run in everything])
    right_or_wrong = bool(((values == 0) | (values == 1)).all())
    one_sample = (1 if right_or_wrong else _size_of_a_change(everything)) / samples
    if groups < samples:
        one_sample *= min(_design_effect(everything, columns), samples / groups)
    if groups == samples and right_or_wrong:
        degrees_of_freedom = math.inf  # The variance of a count follows from the count.
    else:
        degrees_of_freedom = _degrees_of_freedom(group_sizes, totals)
    return Noise(
        runs=count,
        between_runs=between_runs,
        unshared=unshared,
        shared=shared,
        degrees_of_freedom=degrees_of_freedom,
        one_sample=one_sample,
        samples=samples,
        groups=groups,
        right_or_wrong=right_or_wrong,
    )


def _influence_of_groups(run: SampleScores, columns: int) -> np.ndarray:
    """What each group adds to the score. Their squares sum to the jackknife's variance."""
    sizes = np.bincount(run.groups, minlength=columns)
    present = np.count_nonzero(sizes)
    if present == 1:
        return np.zeros(columns)
    deviations = np.bincount(run.groups, run.values - run.score, minlength=columns)
    return deviations / (len(run.groups) - sizes) * math.sqrt((present - 1) / present)


def _validation_over_training(appearances: np.ndarray, runs: int) -> float:
    """The ratio of the sizes of a redrawn split's parts, or 0 for a fixed split.

    The share of one run's samples that another run also has is the share that is held out.
    """
    in_common = (appearances * (appearances - 1)).sum()
    overlap = float(in_common / (appearances.sum() * (runs - 1)))
    if overlap > _OVERLAP_OF_A_FIXED_SPLIT:
        return 0.0
    return overlap / (1 - overlap)


def _degrees_of_freedom(group_sizes: np.ndarray, influences: np.ndarray) -> float:
    """These are few if a few groups hold most of the samples, or cause most of the variance."""
    shares = group_sizes / group_sizes.sum()
    degrees = float(1 / (shares**2).sum()) - 1  # Kish's effective number of groups, less one.
    squares = influences[group_sizes > 0] ** 2
    if squares.any():
        # Satterthwaite's: twice the square of a variance, over the variance of its estimate.
        unevenness = float((squares / squares.mean()).var())
        if unevenness > 0:
            degrees = min(degrees, 2 * len(squares) / unevenness)
    return max(degrees, 1)


def _design_effect(runs: Sequence[SampleScores], columns: int) -> float:
    """How many samples of a group are worth one independent sample. Infinite if nothing tells."""
    as_independent = sum(float(run.values.var()) / len(run.values) for run in runs)
    if math.sqrt(as_independent) <= ROUNDING * abs(runs[0].score):
        return math.inf
    as_grouped = sum(float((_influence_of_groups(run, columns) ** 2).sum()) for run in runs)
    return max(as_grouped / as_independent, 1)


def _size_of_a_change(runs: Sequence[SampleScores]) -> float:
    """How much a sample's continuous score would change if a model treated it differently."""
    spread = math.sqrt(np.mean([run.values.var() for run in runs]))
    largest_score = max(abs(run.score) for run in runs)
    if spread <= ROUNDING * largest_score:
        return largest_score  # Every sample has the same score, as when BLEU is 100.
    return spread

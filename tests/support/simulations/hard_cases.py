"""Validation sets that are not plain lists of right and wrong answers.

Each study returns whether the intervals cover the difference, and the old arm's score.
"""

import math

import numpy as np

from tests.support.simulations.studies import FIRST_LOOK, covers, verdict_on
from tests.support.simulations.worlds import MIXES, Design, World
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.verdicts.quality import judge_scores

SEEDS = 5


def covers_with_groups(random, count, accuracy, ignore_groups=False):
    """Groups have log-normal sizes, and each arm finds some of them much harder than others."""
    sizes = np.ceil(15 * random.lognormal(0, 1, count)).astype(int)
    groups = np.repeat(np.arange(count), sizes)
    samples = np.arange(len(groups))

    def runs(mean):
        chances = random.beta(5 * mean, 5 * (1 - mean), count)[groups]
        answers = (random.random((SEEDS, len(groups))) < chances).astype(float)
        return [SampleScores(samples, samples if ignore_groups else groups, row) for row in answers]

    finding = verdict_on(runs(accuracy), runs(accuracy - 0.1))
    return covers(finding, -0.1), covers(finding.old_score, accuracy)


def covers_with_skewed_errors(random, count, skew):
    """Absolute errors are log-normal, and the new arm takes a fifth off them on average."""
    samples = np.arange(count)
    errors = random.lognormal(0, skew, count)

    def runs(typical):
        jitter = random.uniform(0.8, 1.2, (SEEDS, count))
        return [SampleScores(samples, samples, row) for row in typical * jitter]

    old, new = runs(errors), runs(errors * random.uniform(0.6, 1, count))
    finding = judge_scores(old, new, TASKS.get("regression"), FIRST_LOOK)
    mean = math.exp(skew**2 / 2)
    return covers(finding, -mean / 5), covers(finding.old_score, mean)


def covers_with_different_samples(random, count):
    """Each arm has a fixed split of its own, and the two have half of their samples in common."""
    world = World(random, Design(count * 3 // 2, SEEDS, redrawn=False), MIXES["even"], gain=0.02)
    old, new = world.pair()
    samples = np.arange(count)
    finding = verdict_on(
        world.runs(old, [samples] * SEEDS), world.runs(new, [samples + count // 2] * SEEDS)
    )
    return covers(finding, 0.02), covers(finding.old_score, world.true_score(old))

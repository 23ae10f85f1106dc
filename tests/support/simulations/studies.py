"""Each function plays one study, and says whether something happened in it, such as a false claim.

With `naive`, the study is done the usual way instead: Student's t on the seeds, no correction, and
choices scored on the samples that made them.
"""

import zlib
from dataclasses import replace

import numpy as np

from tests.support.simulations.worlds import COIN_FLIPS, World
from workbench_core.backend.data.halves import is_held_back
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics import ErrorBudget, judge, paired_difference
from workbench_core.studies.sweeps.explanation import mean_over_seeds
from workbench_core.studies.verdicts.quality import judge_scores

CLASSIFICATION = TASKS.get("classification")
FIRST_LOOK = ErrorBudget()
ROWS = 10
CHECKPOINTS = 8
RATES = 20


def rate_of(study, trials, *arguments, **options):
    """The share of trials in which it happened, or a share for each thing that `study` returns."""
    random = np.random.default_rng(zlib.crc32(repr((study.__name__, arguments)).encode()))
    return np.mean([study(random, *arguments, **options) for _ in range(trials)], axis=0)


def verdict_on(old, new, budget=FIRST_LOOK, folds=0, naive=False):
    if naive:
        interval = paired_difference([run.score for run in old], [run.score for run in new])
        return judge(interval, neutral=0, higher_is_better=True)
    return judge_scores(old, new, CLASSIFICATION, budget, folds)


def covers(interval, truth):
    return interval.low <= truth <= interval.high


def half_of(run, held_back):
    kept = is_held_back(run.groups) == held_back
    return SampleScores(run.samples[kept], run.groups[kept], run.values[kept])


def claims_with_added_seeds(random, design, mix, naive=False):
    """Nothing differs, and as many seeds again are added twice.

    Returns whether the first look claims something, and whether any of the three does.
    """
    world = World(random, design, mix)
    splits = world.splits(3 * design.seeds)
    old, new = (world.runs(arm, splits) for arm in world.pair())
    claims = []
    for look in (1, 2, 3):
        seeds = look * design.seeds
        finding = verdict_on(old[:seeds], new[:seeds], ErrorBudget(look=look), naive=naive)
        claims.append(finding.verdict != "unclear")
    return claims[0], any(claims)


def claims_in_an_ablation(random, design, mix, naive=False):
    """None of the tricks does anything, and all rows share the baseline's runs."""
    world = World(random, design, mix)
    splits = world.splits(design.seeds)
    baseline = world.runs(world.arm(), splits)
    for _ in range(ROWS):
        without = world.runs(world.arm(), splits)
        if verdict_on(without, baseline, ErrorBudget(ROWS), naive=naive).verdict != "unclear":
            return True
    return False


def claims_with_best_weights(random, design, naive=False):
    """On coin flips, the old arm keeps each run's last weights, and the new arm its best."""
    world = World(random, design, COIN_FLIPS)
    checkpoints = [world.arm() for _ in range(CHECKPOINTS)]
    old, new = [], []
    for samples in world.splits(design.seeds):
        history = [world.run(checkpoint, samples) for checkpoint in checkpoints]
        if naive:
            old.append(history[-1])
            new.append(max(history, key=lambda run: run.score))
        else:
            choosing = ~is_held_back(samples)
            best = max(history, key=lambda run: run.values[choosing].mean())
            old.append(half_of(history[-1], held_back=True))
            new.append(half_of(best, held_back=True))
    return verdict_on(old, new, naive=naive).verdict != "unclear"


def claims_for_a_sweeps_winner(random, design, naive=False):
    """On coin flips, whether the interval of the best rate's score excludes a half."""
    world = World(random, design, COIN_FLIPS)
    rates = [world.arm() for _ in range(RATES)]
    samples = world.splits(1)[0]
    choosing = np.ones(len(samples), bool) if naive else ~is_held_back(samples)
    first_runs = [world.run(rate, samples) for rate in rates]
    winner = np.argmax([run.values[choosing].mean() for run in first_runs])
    if naive:
        runs = [first_runs[winner]]
    else:
        again = world.runs(rates[winner], world.splits(design.seeds))
        runs = [half_of(run, held_back=True) for run in again]
    return not covers(mean_over_seeds(runs, CLASSIFICATION).score, 0.5)


def covers_a_gain(random, design, mix, naive=False):
    """The new arm wins two of three disagreements, or if they are rare, nearly all.

    Returns whether the interval covers the gain, whether the gain was found, and (unless `naive`)
    whether the new arm's own interval covers its score.
    """
    gain = mix.disagreement * (0.95 if mix.disagreement < 0.01 else 1 / 3)
    world = World(random, design, mix, gain)
    splits = world.splits(design.seeds)
    old, new = world.pair()
    finding = verdict_on(world.runs(old, splits), world.runs(new, splits), naive=naive)
    outcomes = [covers(finding, gain), finding.verdict == "better"]
    if not naive:
        outcomes.append(covers(finding.new_score, world.true_score(new)))
    return outcomes


def advice_settles(random, design, mix, gain, remedy):
    """Follows the advice on "seeds" or "samples" of the first unclear verdict that gives any.

    Returns whether the gain is then found. Advice to grow over 30 times is not followed.
    """
    while True:
        world = World(random, design, mix, gain)
        old, new = world.pair()
        splits = world.splits(design.seeds)
        old_runs, new_runs = world.runs(old, splits), world.runs(new, splits)
        limit = verdict_on(old_runs, new_runs).limit
        more = getattr(limit, f"more_{remedy}")
        if more and more <= 30 * getattr(design, remedy):
            break
    if remedy == "seeds":
        splits = world.splits(more)
        old_runs += world.runs(old, splits)
        new_runs += world.runs(new, splits)
        return verdict_on(old_runs, new_runs, FIRST_LOOK.next_look()).verdict == "better"
    larger = World(random, replace(design, samples=design.samples + more), mix, gain)
    splits = larger.splits(design.seeds)
    return verdict_on(*(larger.runs(arm, splits) for arm in larger.pair())).verdict == "better"

"""Scores a sweep's winner on new seeds, and on the samples that had no say in choosing it."""

from collections.abc import Mapping
from itertools import count, islice

from workbench_core.errors import RunFailed
from workbench_core.spec.protocol.sweeps import Confirmation
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.statistics import NOT_MEASURED
from workbench_core.studies.sweeps.explanation import Explanation, mean_over_seeds
from workbench_core.studies.sweeps.settings import Setting, seed_of, task_of

_SEEDS_END = 2**31


def new_seeds(sweep: Explanation) -> list[int]:
    """The next seeds after the experiment's own that none of the sweep's runs has."""
    used = {seed_of(job) for job in sweep.jobs}
    following = (seed % _SEEDS_END for seed in count(sweep.jobs[0].experiment["seed"]))
    return list(
        islice((seed for seed in following if seed not in used), sweep.plan.confirming_seeds)
    )


def judge_winner(
    winner: Setting, held_back: Mapping[int, SampleScores | RunFailed]
) -> Confirmation:
    """`held_back` has what the winner got on each new seed."""
    scored = {seed: each for seed, each in held_back.items() if isinstance(each, SampleScores)}
    errors = [str(each) for each in held_back.values() if isinstance(each, RunFailed)]
    score, samples = NOT_MEASURED, 0
    if scored:
        mean = mean_over_seeds(list(scored.values()), task_of(winner.jobs[0]))
        score, samples = mean.score, mean.samples
    return Confirmation(
        values=winner.values, score=score, seeds=list(scored), samples=samples, errors=errors
    )

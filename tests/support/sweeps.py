"""Plans sweeps, and simulates their runs, so that their truth is known."""

from dataclasses import replace

import numpy as np
import psutil

from workbench_core import Experiment
from workbench_core.spec.protocol.sweeps import Range, SweepPlan
from workbench_core.store.sample_scores import SampleScores
from workbench_core.studies.jobs import JobScore
from workbench_core.studies.sweeps.planning import parse_space, plan_sweep

EXPERIMENT = Experiment.from_table({})


def runners(folder):
    """The runner processes of this queue, which have its folder in their command line."""
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if str(folder.path) in (each.info["cmdline"] or ())]


def plan_of(grid=(), search=(), **others):
    return SweepPlan(grid=parse_space(grid), search=parse_space(search), **others)


def planned_jobs(plan, experiment=EXPERIMENT):
    return plan_sweep(experiment, plan, "a-study")


def sample_scores(values):
    samples = np.arange(len(values))
    return SampleScores(samples, samples, np.asarray(values, float))


def finish(jobs, score, random=None):
    """Returns copies of the jobs that have ended. `random` draws the values of their search.

    `score(values)` gives a run's score, or its samples' scores, or None for a run that fails.
    """
    drawn = {}
    ended = []
    for job in jobs:
        if not job.has_values and job.trial not in drawn:
            drawn[job.trial] = {key: _draw(each, random) for key, each in job.search.items()}
        values = job.values | drawn.get(job.trial, {})
        result = score(values)
        if result is None:
            ended.append(replace(job, values=values, outcome="failed", error="The loss is NaN."))
        else:
            scored = JobScore.of(sample_scores(np.atleast_1d(result)))
            ended.append(replace(job, values=values, outcome="finished", score=scored))
    return ended


def _draw(choices, random):
    if not isinstance(choices, Range):
        return choices[random.integers(len(choices))]
    if choices.log:
        return float(np.exp(random.uniform(np.log(choices.low), np.log(choices.high))))
    return random.uniform(choices.low, choices.high)

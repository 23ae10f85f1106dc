"""Planning a sweep's jobs, and choosing the values of a search."""

import math
import statistics

import pytest

from tests.support.sweeps import finish, plan_of, planned_jobs
from workbench_core import InputError
from workbench_core.spec.protocol.sweeps import Range, SweepPlan
from workbench_core.studies.job_training import job_experiment
from workbench_core.studies.search import suggest_values
from workbench_core.studies.sweeps.planning import parse_space, plan_sweep


def test_lists_and_ranges_are_parsed():
    lines = ["a=0.1, 1e-3", "b=sgd,adam", "c=1e-4..1e-1:log", "d=2..8", "e={steps=2},false"]
    assert parse_space(lines) == {
        "a": [0.1, 0.001],
        "b": ["sgd", "adam"],
        "c": Range(1e-4, 0.1, log=True),
        "d": Range(2, 8, log=False),
        "e": [{"steps": 2}, False],
    }


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("[32,48],[64, 96]", [[32, 48], [64, 96]]),
        ("[[32,48],[64, 96]]", [[32, 48], [64, 96]]),
        ("[32,48],64", [[32, 48], 64]),
        ("auto, [32,48]", ["auto", [32, 48]]),
        ("[32,48]", [32, 48]),
    ],
)
def test_a_grid_takes_heights_and_widths(text, sizes):
    jobs = planned_jobs(plan_of([f"data.image_size={text}"]))
    assert [job.values["data.image_size"] for job in jobs] == sizes


def test_a_grid_gets_a_job_for_each_point_and_seed():
    jobs = planned_jobs(plan_of(["train.lr=0.1,0.2"], seeds=2))
    points = [(job.values["train.lr"], job.values["seed"]) for job in jobs]
    assert points == [(0.1, 0), (0.1, 1), (0.2, 0), (0.2, 1)]
    assert len({job.out for job in jobs}) == 4


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("train.lr=0.1,fast", "must be a number"),
        ("train.lr=0..1", "belongs in a search"),
        ("lr", "not KEY=VALUES"),
        ("seed=1,2", "seed is varied twice"),
        ("data.hold_back=true,false", "sets data.hold_back itself"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_queued(grid, message):
    with pytest.raises(InputError, match=message):
        planned_jobs(plan_of([grid], seeds=2))


def test_a_range_with_whole_ends_gives_fractions_where_the_key_takes_them():
    space = ["train.weight_decay=0..1", "train.batch_size=8..32"]
    (job,) = planned_jobs(plan_of(search=space, trials=1))
    values = suggest_values(job, [])
    assert 0 < values["train.weight_decay"] < 1
    assert isinstance(values["train.batch_size"], int)


def test_a_search_learns_from_the_mean_over_seeds_and_gives_each_seed_the_same_values():
    def score(values):
        """Seed 0 alone would lead to the lowest rates, and the mean leads to the highest."""
        return math.log10(values["train.lr"]) * (3 if values["seed"] else -1)

    space = ["train.lr=1e-9..1e-2:log", "train.optimizer=adam,adamw"]
    ended = []
    for job in planned_jobs(plan_of(search=space, trials=14, seeds=2)):
        job.values |= suggest_values(job, ended)
        ended += finish([job], score)
    rates = [job.values["train.lr"] for job in ended]
    assert rates[::2] == rates[1::2] and len(set(rates)) == 14
    assert statistics.median(rates[14:]) > 5e-5  # Random choices would have a median of 3e-6.


def test_only_runs_that_choose_by_validation_hold_half_of_it_back():
    jobs = planned_jobs(plan_of(["tricks.best_weights=false,true"]))
    assert [job_experiment(job, job.values).data.hold_back for job in jobs] == [False, True]
    assert [job.part for job in jobs] == ["choosing", "choosing"]
    for trick, part in (("mixup", "all"), ("best_weights", "held_back")):
        jobs = planned_jobs(plan_of([f"tricks.{trick}=true"], seeds=2))
        assert [job.part for job in jobs] == [part, part]


@pytest.mark.parametrize("given_as", ["grid", "search"])
def test_a_single_value_that_chooses_by_validation_is_scored_on_held_back_samples(small, given_as):
    plan = SweepPlan(seeds=2, **{given_as: {"tricks.best_weights": [True]}})
    assert {job.part for job in plan_sweep(small, plan, study="s")} == {"held_back"}

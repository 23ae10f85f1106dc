"""Planning a sweep's jobs, and choosing the values of a search."""

import statistics

import pytest

from workbench_core import InputError
from workbench_core.studies.jobs import Range
from workbench_core.studies.search import suggest_values
from workbench_core.studies.sweep import parse_space, plan_sweep


def test_lists_and_ranges_are_parsed():
    lines = ["a=0.1, 1e-3", "b=sgd,adam", "c=1e-4..1e-1:log", "d=2..8", "e={steps=2},false"]
    assert parse_space(lines) == {
        "a": [0.1, 0.001],
        "b": ["sgd", "adam"],
        "c": Range(1e-4, 0.1, log=True),
        "d": Range(2, 8, log=False),
        "e": [{"steps": 2}, False],
    }


def test_a_grid_gets_a_job_for_each_point_and_seed(small):
    jobs = plan_sweep(small, ["cpu"], seeds=2, grid=parse_space(["train.lr=0.1,0.2"]))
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
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_queued(small, grid, message):
    with pytest.raises(InputError, match=message):
        plan_sweep(small, ["cpu"], seeds=2, grid=parse_space([grid]))


def test_a_range_with_whole_ends_gives_fractions_where_the_key_takes_them(small):
    space = parse_space(["train.weight_decay=0..1", "train.batch_size=8..32"])
    (job,) = plan_sweep(small, ["cpu"], search=space, trials=1)
    values = suggest_values(job, [])
    assert 0 < values["train.weight_decay"] < 1
    assert isinstance(values["train.batch_size"], int)


def test_a_search_learns_from_the_finished_runs(fit, mlp):
    space = parse_space(["train.lr=1e-9..1e-2:log", "train.optimizer=adam,adamw"])
    jobs = plan_sweep(mlp, ["cpu"], search=space, trials=14)
    for job in jobs:
        job.values |= suggest_values(job, jobs)
        job.out = str(fit(job.values, base=mlp).path)
        job.outcome = "finished"
    rates = [job.values["train.lr"] for job in jobs]
    assert len(set(rates)) == 14
    assert statistics.median(rates[7:]) > 5e-5  # Random choices would have a median of 3e-6.

"""Sweeps that really train: their saved study, their winner and their commands."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.fork_server import ROOT
from tests.support.waiting import wait_for
from tests.workbench_core.studies.test_queue import MLP, states
from workbench_core import open_run
from workbench_core.store.run import read_contents
from workbench_core.store.sample_scores import read_sample_scores
from workbench_core.studies.saved.files import load_study
from workbench_core.studies.sweeps.study import explain_sweep
from workbench_core.studies.sweeps.wording import describe_result

pytestmark = pytest.mark.usefixtures("folder")
SAVED_SWEEP = Path(ROOT) / "tests" / "fixtures" / "sweep-1"


def scores(run, part):
    return read_sample_scores(read_contents(Path(run)), part)


def test_a_sweep_chooses_on_one_half_and_confirms_on_the_other(cli, small_file, tmp_path):
    arguments = ["--grid=train.lr=1e-7,0.002", "--confirm=1", "--out", tmp_path / "table.csv"]
    rows = cli("sweep", small_file, *MLP, *arguments, "--json").json()
    assert " ".join(rows[0]).startswith("id name values state run steps metric value error")
    assert states(rows) == ["finished", "finished"]
    for row, rate in zip(rows, (1e-7, 0.002), strict=True):
        run = open_run(row["run"])
        assert row["values"] == {"train.lr": rate} and run.experiment.train.lr == rate
        assert row["value"] == run.metrics["val/accuracy"]
        assert (row["score"], row["scored_on"]) == (scores(run.path, "choosing").score, "choosing")
    with (tmp_path / "table.csv").open() as file:
        best = next(csv.DictReader(file))
    assert (best["train.lr"], float(best["Accuracy, choosing half"])) == ("0.002", rows[1]["score"])

    assert len(cli("queue", "--json").json()) == 2 and cli("queue", "clear", "--json").json() == []
    study = load_study(rows[0]["study"])
    (confirming,) = study.run_files()
    experiment = open_run(confirming).experiment
    assert (study.status, experiment.seed, experiment.train.lr) == ("finished", 1, 0.002)
    held_back = scores(confirming, "held_back")
    assert not np.intersect1d(held_back.samples, scores(rows[1]["run"], "choosing").samples).size
    shown = cli("studies", "show", study.id).wait().out
    assert f"{len(held_back.samples)} held-back samples is {held_back.score:.2%}" in shown


@pytest.mark.slow
def test_a_detached_search_is_unconfirmed_until_it_is_resumed(cli, folder, small_file, tmp_path):
    folder.pause(True)
    arguments = ["--search=train.lr=1e-4..1e-2:log", "--trials=2", "--seeds=2", "--confirm=2"]
    arguments += ["--set=tricks.best_weights=true", "--detach", "--json"]
    study_id = cli("sweep", small_file, *MLP, *arguments).json()[0]["study"]
    assert load_study(study_id).status == "running"
    assert "0 of 4 runs ended" in cli("studies", "show", study_id).wait().out
    assert "paused" in cli("studies", "resume", study_id).wait().err
    assert "queue cancel" in cli("studies", "delete", study_id).wait(2).err

    cli("queue", "start").wait()
    wait_for(lambda: all(job.outcome for job in folder.jobs()), 120)
    cli("queue", "clear").wait()
    assert [study["status"] for study in cli("studies", "--json").json()] == ["unconfirmed"]
    shown = cli("studies", "show", study_id, "--json").json()
    assert shown["confirmation"] is None and "unconfirmed" in shown["summary"]
    assert [setting["seeds"] for setting in shown["settings"]] == [2, 2]

    resumed = cli("studies", "resume", study_id, "--json", "--out", tmp_path / "f.pdf").json()
    assert resumed["confirmation"]["seeds"] == [2, 3] and resumed["winner"] == shown["winner"]
    runs = [*shown["settings"][0]["runs"], *load_study(study_id).run_files()]
    assert [open_run(run).experiment.data.hold_back for run in runs] == [True] * 4
    assert (tmp_path / "f.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_a_sweep_over_seeds_has_a_mean_and_no_winner(cli, folder, small_file):
    printed = cli("sweep", small_file, *MLP, "--seeds=2").wait().out
    mean = np.mean([open_run(job.out).metrics["val/accuracy"] for job in folder.jobs()])
    assert f"Accuracy is {mean:.2%} (95% interval " in printed and "winner" not in printed
    assert "over 2 seeds and 50 validation samples" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds=3", "--confirm=2"], "no winner to confirm"),
        (["--detach", "--out=table.csv"], "studies show"),
        (["--grid=train.lr=0.1,fast"], "must be a number"),
    ],
)
def test_a_sweep_that_is_refused_leaves_nothing_behind(cli, home, arguments, message):
    assert message in cli("sweep", *arguments).wait(2).err
    assert not list(home.rglob("*.json"))


def test_a_saved_sweep_of_format_1_is_explained_without_its_runs(home):
    shutil.copytree(SAVED_SWEEP, home / "runs" / "studies" / "5eed5eed")
    sweep = explain_sweep(load_study("5eed5eed"))
    assert [setting.values["train.lr"] for setting in sweep.settings] == [0.002, 1e-7]
    assert describe_result(sweep).startswith("The winner is train.lr=0.002. Accuracy on 1 new seed")

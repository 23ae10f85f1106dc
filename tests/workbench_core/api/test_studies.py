"""Verdicts, ablations and sweeps from Python."""

import asyncio
import csv
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from torch import nn
from typer.testing import CliRunner

import workbench_core as tb
from tests.support.notebooks import Drawn
from tests.support.sweeps import runners
from tests.support.waiting import wait_for
from workbench_core import cli
from workbench_core.client.progress import ProgressDisplay
from workbench_core.spec.protocol.verdicts import Finding, Quality, Unanswered
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.saved.files import list_studies, new_study, save_study
from workbench_core.studies.saved.question import Question

SHORT = {"train.epochs": 1, "train.batch_size": 100}


def printed_json(*arguments):
    result = CliRunner().invoke(cli.commands, [*arguments, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def as_printed(value):
    return json.loads(json.dumps(value))


def interrupt_when(monkeypatch, is_time):
    """Raises one `KeyboardInterrupt` in the waiting call, as a notebook's stop button does."""
    show = ProgressDisplay.show_progress
    raised = []

    def show_progress(display, doing, done, total):
        if not raised and is_time(doing, done):
            raised.append(doing)
            raise KeyboardInterrupt
        show(display, doing, done, total)

    monkeypatch.setattr(ProgressDisplay, "show_progress", show_progress)


@pytest.mark.slow
def test_a_verdict_is_the_commands_own_study_and_survives_an_interrupt(
    small, monkeypatch, capsys, tmp_path
):
    interrupt_when(monkeypatch, lambda doing, done: done == 1)
    with pytest.raises(KeyboardInterrupt) as caught:
        tb.verdict(small, {"train.lr": np.float64(0.01)}, SHORT, seeds=2, only="quality")
    study = caught.value.study
    assert f'Continue with tb.resume_study("{study}").' in str(caught.value)

    answer = tb.resume_study(study)
    output = capsys.readouterr()
    assert output.out == "" and "whole runs" in output.err
    assert answer.reused >= 1 and answer.study == study
    runs = [tb.open_run(path) for path in list_studies()[0].run_files()]
    scores = [
        np.mean([run.score for run in runs if run.experiment.train.lr == rate])
        for rate in (0.001, 0.01)
    ]
    assert answer.quality.estimate == pytest.approx(scores[1] - scores[0])

    printed = printed_json("studies", "show", study)
    assert as_printed(answer.to_json()) == printed
    assert all(hasattr(answer, key) for key in printed)
    assert tb.open_study(study) == answer and answer.summary in repr(answer)
    drawn = Drawn(answer._repr_html_())
    assert answer.summary in drawn.text and answer.method in drawn.text and drawn.pictures
    with answer.save(tmp_path / "verdict.csv").open() as file:
        assert float(next(csv.DictReader(file))["quality"]) == answer.quality.estimate
    with pytest.raises(tb.InputError, match="already exists"):
        answer.save(tmp_path / "verdict.csv")


def test_a_trick_that_cannot_train_is_a_row_with_an_error(small):
    empty = Finding(estimate=None, low=None, high=None, verdict="unclear")
    row = Unanswered(
        tried="amp",
        trick="amp",
        speed=empty,
        memory=empty,
        quality=Quality(**dict(empty), metric="val/accuracy"),
        notes=[],
        runs=None,
        error="The loss is <NaN>.",
    )
    study = new_study(Question(kind="ablation", experiment=small))
    save_study(study.model_copy(update={"rows": [row], "status": "stopped"}))
    with pytest.warns(UserWarning, match="is stopped. This is its answer so far"):
        (verdict,) = tb.open_study(study.id)
    assert (verdict.error, verdict.speed.estimate) == (row.error, None)
    assert row.error in Drawn(verdict._repr_html_()).text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tb.verdict("starter", {}), "Say what to try"),
        (lambda: tb.verdict("starter", {"tricks.mixpu": True}), "Did you mean 'mixup'"),
        (lambda: tb.verdict("starter", {"seed": 1}, only="all"), "only cannot be 'all'"),
        (lambda: tb.verdict("starter", {"seed": 1}, quick=True, folds=3), "needs whole runs"),
        (lambda: tb.ablate(order=["ema"]), "cumulative"),
        (lambda: tb.sweep(seeds=0), "at least 1"),
        (lambda: tb.sweep(grid={"train.lr": 0.1}), "needs a list"),
        (lambda: tb.sweep(search={"train.lr": (0.001, 0.1)}), 'Write "0.001..0.1"'),
        (lambda: tb.sweep(seeds=2, confirm=2), "no winner to confirm"),
        (lambda: tb.sweep(model=nn.Flatten(), detach=True), "Leave out detach"),
        (lambda: tb.open_study("missing"), "There is no study"),
    ],
)
def test_a_bad_question_is_refused_before_anything_is_saved(call, message):
    with pytest.raises(tb.InputError, match=message):
        call()
    assert list_studies() == []


@pytest.mark.slow
def test_an_ablation_runs_in_another_threads_event_loop_and_prints_nothing(small, capfd):
    settings = SHORT | {"tricks.mixup": True, "tricks.label_smoothing": True}
    with pytest.raises(tb.InputError, match=r"This trains 6 whole runs.*max_seconds=0"):
        tb.ablate(small, settings, seeds=2, only="quality", max_seconds=0, progress=False)
    assert list_studies() == []

    async def ablate():
        return tb.ablate(small, settings, seeds=2, only="quality", progress=False)

    with ThreadPoolExecutor(1) as thread:
        ablation = thread.submit(asyncio.run, ablate()).result()
    assert capfd.readouterr() == ("", "")
    assert sorted(row.trick for row in ablation) == ["label_smoothing", "mixup"]
    assert ablation["mixup"].trick == "mixup" and len(ablation["mixup"].quality.old) == 2
    assert as_printed(ablation.to_json()) == printed_json("studies", "show", ablation.study)
    drawn = Drawn(ablation._repr_html_())
    assert drawn.pictures and "label_smoothing" in drawn.text


@pytest.mark.slow
def test_an_interrupted_sweep_leaves_no_runner_and_is_resumed(small, monkeypatch):
    interrupt_when(monkeypatch, lambda doing, done: doing == "Training runs")
    with pytest.raises(tb.Stopped) as caught:
        tb.sweep(small, SHORT, grid={"train.lr": np.array([1e-7, 0.01])}, confirm=2)
    folder = JobFolder()
    assert folder.jobs()[-1].outcome == "stopped" and all(job.outcome for job in folder.jobs())
    wait_for(lambda: not runners(folder), 10)

    sweep = tb.resume_study(caught.value.study)
    assert (sweep.status, sweep.winner) == ("finished", {"train.lr": 0.01})
    assert [setting.seeds for setting in sweep.settings] == [1, 1]
    assert len(sweep.confirmation.seeds) == 2
    assert as_printed(sweep.to_json()) == printed_json("studies", "show", sweep.study)
    assert Drawn(sweep._repr_html_()).pictures
    wait_for(lambda: not runners(folder), 10)


@pytest.mark.slow
def test_one_live_model_is_tried_against_another_and_cross_validated(small):
    def linear():
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))

    def blind():
        return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 10))

    answer = tb.verdict(small, {"model": blind}, model=linear, seeds=2, only="quality")
    assert answer.quality.estimate < -0.2
    with pytest.raises(tb.InputError, match="did not measure this model"):
        tb.resume_study(answer.study, add_seeds=1, model=blind)

    folds = tb.cross_validate(small, SHORT, model=linear, folds=2)
    assert folds.score.estimate == pytest.approx(np.mean([each.score for each in folds.each]))
    assert as_printed(folds.to_json()) == printed_json("studies", "show", folds.study)
    assert Drawn(folds._repr_html_()).pictures


@pytest.mark.slow
def test_two_commands_are_judged(tmp_path):
    (tmp_path / "score.py").write_text(
        "import json, sys\n"
        "print(json.dumps({'accuracy': float(sys.argv[1]) + int(sys.argv[2]) % 3 / 100}))"
    )
    old, new = (f'"{sys.executable}" score.py {score} {{seed}}' for score in (0.9, 0.5))
    answer = tb.judge(old, new, "accuracy", seeds=2, folder=tmp_path)
    assert answer.quality.estimate == pytest.approx(-0.4)
    assert tb.open_study(answer.study).summary == answer.summary
    assert Drawn(answer._repr_html_()).pictures

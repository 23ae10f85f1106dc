"""What the commands and the API do with a watched run. The fixture is one of the first kind."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file
from torch import nn
from typer.main import get_command

import workbench_core as tb
from tests.support.fork_server import ROOT
from workbench_core.cli import commands
from workbench_core.client.library import read_curves
from workbench_core.studies.overlay import overlay


@pytest.fixture
def watched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(Path(ROOT, "tests/fixtures/watched.h5"), tmp_path / "watched.h5")


def command(line):
    get_command(commands).main(line.split(), standalone_mode=False)


def test_the_stored_run_opens(watched, capsys):
    command("show watched.h5 --json")
    shown = json.loads(capsys.readouterr().out)
    assert (shown["status"], shown["steps"], shown["score"]) == ("finished", 10, 1)
    assert shown["watched"]["script"] == "/home/user/project/train.py"
    run = tb.open_run(watched)
    assert "tb.watch" in run.files["/home/user/project/train.py"]
    assert "finished, 10 steps" in run._repr_html_()
    with pytest.raises(tb.InputError, match="logged no epochs"):
        run.curve("loss", by="epoch")


def test_its_records_and_weights_are_exported(watched, tmp_path):
    for kind in ("csv", "safetensors", "report", "tensorboard"):
        command(f"export watched.h5 --to {kind} --out {kind} --trust")
    run = tb.open_run(watched)
    rows = list(csv.DictReader((tmp_path / "csv").read_text("utf-8-sig").splitlines()))
    np.testing.assert_allclose([float(row["loss"]) for row in rows], run.curve("loss")[1], 1e-5)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(32, 2))
    model.load_state_dict(load_file(tmp_path / "safetensors"))
    assert np.array_equal(model[2].bias.detach(), run.weights()["2.bias"])
    report = (tmp_path / "report").read_text("utf-8")
    assert 'alt="Loss"' in report and "The watched script" in report and "batch_size" not in report
    assert list((tmp_path / "tensorboard").iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "resume watched.h5",
        "branch watched.h5 --at 5 --out new.h5",
        "evaluate watched.h5 --trust",
        "predict watched.h5 watched.h5 --out new.csv",
        "make-lesson watched.h5 watched.h5 --out new.lesson",
        "export watched.h5 --to script --out new.py",
        "export watched.h5 --to short-script --out new.py",
        "export watched.h5 --to onnx --out new.onnx",
        "steer watched.h5 stop",
    ],
)
def test_a_command_that_needs_the_engine_says_why_it_is_unavailable(watched, tmp_path, line):
    with pytest.raises(tb.InputError, match=r"(watched in|trained by) train\.py"):
        command(line)
    assert not list(tmp_path.glob("new*"))


@pytest.mark.slow
def test_a_call_that_needs_the_engine_says_why_it_is_unavailable(watched):
    calls = [tb.resume, tb.evaluate, lambda path: tb.open_run(path).experiment]
    for call in (*calls, lambda path: tb.predict(path, np.zeros((1, 1, 6, 6)))):
        with pytest.raises(tb.InputError, match=r"watched in train\.py"):
            call(watched)


def test_it_is_compared_with_an_engines_run_by_what_is_known_of_both(watched, fit, tmp_path):
    trained = fit({"train.epochs": 1, "train.lr": 0.02})
    command(f"compare watched.h5 {trained.path.name} --out table.csv --out curves.svg")
    mine, engines = csv.DictReader((tmp_path / "table.csv").read_text("utf-8-sig").splitlines())
    assert set(mine) == {"Run", "val/accuracy", "script", "model.source", "train.lr", "width"}
    assert (float(mine["train.lr"]), float(engines["train.lr"])) == (0.1, 0.02)
    assert float(engines["val/accuracy"]) == pytest.approx(trained.score)


def test_watched_runs_are_grouped_only_if_they_were_given_seeds(tmp_path):
    runs = []
    for number, settings in enumerate([{"seed": 0}, {"seed": 1}, {}, {}]):
        path = tmp_path / f"{number}.h5"
        with tb.watch(nn.Linear(1, 1), path, name="Mine", settings=settings) as watcher:
            watcher.log(1, {"loss": number})
        runs.append(read_curves(path))
    lines = overlay(runs, "loss", "step", by_seeds=True)
    assert [line.y.tolist() for line in lines] == [[0.5], [2], [3]]

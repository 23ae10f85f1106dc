"""The basic commands, their exit statuses, and what they say about bad input."""

import json
import subprocess
import sys

import h5py
import pytest

from tests.support.datasets import write_classes
from tests.support.fork_server import ROOT
from tests.support.runs import assert_same_run
from workbench_core import open_run
from workbench_core.spec.catalog.tricks import TRICKS

RUN_AND_LIST_MODULES = """
import sys
from workbench_core.cli import commands

path = sys.argv[1]
for arguments in (
    ["--help"],
    ["run", "--help"],
    ["lessons"],
    ["queue"],
    ["runs"],
    ["show", path],
    ["label", path, "--note", "A note."],
    ["compare", path, path],
):
    commands(arguments, standalone_mode=False)
print(*sys.modules)
"""


@pytest.mark.cold_start
def test_help_and_the_commands_that_only_read_runs_do_not_import_torch(fit):
    command = [sys.executable, "-c", RUN_AND_LIST_MODULES, fit({"train.steps": 1}).path]
    printed = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    modules = set(printed.splitlines()[-1].split())
    assert "finished after 1 steps" in printed and "workbench_core.cli" in modules
    assert not modules & {"torch", "matplotlib", "scipy", "optuna", "PySide6"}


def test_show_reports_what_run_trained(cli, small_file, tmp_path, fit):
    out = tmp_path / "new folder" / "a.h5"
    done = cli("run", small_file, "--set", "tricks.histograms=true", "--out", out).wait()
    assert "14/14" in done.err and "finished after 14 steps" in done.out
    shown = cli("show", out, "--json").json()
    assert (shown["status"], shown["steps"], shown["warnings"]) == ("finished", 14, [])
    assert shown["classes"] == list("0123456789")
    assert shown["metrics"] == open_run(out).metrics
    assert shown["tricks"]["histograms"]["effective"] and not shown["tricks"]["amp"]["requested"]
    assert_same_run(open_run(out), fit())


def test_class_folders_train_and_a_bad_image_is_named(cli, tmp_path, home):
    folder = write_classes(tmp_path / "pets", {"кошка": 20, "[bold]犬": 20})
    (folder / "кошка" / "3.png").write_text("not a picture")
    cli("run", "--set", f"data.source={folder}", "--set", "train.epochs=1").wait()
    (path,) = (home / "runs").iterdir()
    assert cli("show", path, "--json").json()["classes"] == ["[bold]犬", "кошка"]
    assert "3.png" in cli("show", path).wait().out


def test_a_diverged_run_fails_and_its_nan_is_null_in_json(cli, small_file, tmp_path):
    settings = ["--set=train.lr=1e12", "--set=train.optimizer=sgd", "--set=model.source=mlp"]
    failed = cli("run", small_file, *settings, "--out", tmp_path / "a.h5").wait(1)
    assert "diverged" in failed.err and "is kept in" in failed.err
    shown = cli("show", tmp_path / "a.h5", "--json").json()
    assert shown["status"] == "failed" and shown["metrics"]["train/loss"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "train.epoch=1"], "Did you mean 'epochs'?"),
        (["run", "startr"], "Did you mean 'starter'?"),
        (["run", "missing.toml"], "no experiment file"),
        (["show", "missing.h5"], "no run file"),
        (["resume", "."], "Name a run file"),
        (["trian"], "No such command"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    assert message in cli(*arguments).wait(2).err


def test_an_existing_output_is_untouched(cli, tmp_path):
    (tmp_path / "a.h5").write_text("precious")
    assert "never overwritten" in cli("run", "--out", tmp_path / "a.h5").wait(2).err
    assert (tmp_path / "a.h5").read_text() == "precious"


@pytest.mark.parametrize("command", ["show", "resume"])
@pytest.mark.parametrize("fault", ["newer", "damaged", "not a Trickbench run"])
def test_an_unusable_run_file_is_explained_and_untouched(cli, fit, command, fault):
    path = fit(stop_at=1).path
    if fault == "damaged":
        path.write_bytes(path.read_bytes()[:9000])
    else:
        with h5py.File(path, "r+") as file:
            file.attrs["format_version"] = 2 if fault == "newer" else "other"
    before = path.read_bytes()
    assert fault in cli(command, path).wait(2).err
    assert path.read_bytes() == before


@pytest.mark.slow
def test_tricks_says_what_cannot_run(cli, monkeypatch):
    monkeypatch.setenv("CXX", "/no/c++")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    listed = {trick["name"]: trick for trick in cli("tricks", "--json").json()}
    assert list(listed) == [entry.name for entry in TRICKS]
    assert listed["histograms"]["available"] and not listed["compile"]["available"]
    assert "compiler" in listed["compile"]["reason"]


def test_doctor_checks_everything_and_fails_on_a_runs_folder_that_cannot_be_made(cli, home):
    home.mkdir()
    (home / "runs").write_text("in the way")
    report = json.loads(cli("doctor", "--json").wait(1).out)
    checks = {check["name"]: check for check in report["checks"]}
    assert not report["ok"] and "30 steps" in checks["training"]["detail"]
    failed = [name for name, check in checks.items() if check["status"] == "failed"]
    assert failed == ["runs folder"]
    expected = {"GPU driver", "DALI", "compiler", "Qt's libraries", "shared memory", "free disk"}
    assert expected < set(checks)
    assert all(check["fix"] for check in checks.values() if check["status"] != "ok")


@pytest.mark.skipif(sys.platform != "linux", reason="X11")
@pytest.mark.parametrize("platform", ["", "xcb", "wayland", "wayland;xcb"])
def test_with_no_display_there_is_a_message_and_no_abort(cli, monkeypatch, tmp_path, platform):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("WAYLAND_DISPLAY", str(tmp_path / "gone"))
    monkeypatch.setenv("QT_QPA_PLATFORM", platform)
    message = cli("gui").wait(1).err
    assert "no display" in message or "apt install" in message


@pytest.mark.slow
def test_the_users_own_files_do_not_shadow_ours(tmp_path):
    (tmp_path / "resources").mkdir()
    (tmp_path / "app.py").write_text("raise SystemExit('the wrong app')")
    command = [sys.executable, "-m", "workbench_core", "run", "--set=train.steps=2", "--out=a.h5"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert open_run(tmp_path / "a.h5").steps == 2

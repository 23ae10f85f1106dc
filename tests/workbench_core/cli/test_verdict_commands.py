"""The commands `verdict` and `ablate`."""

import json
import signal
from types import SimpleNamespace

import pytest

from tests.support.waiting import wait_for
from workbench_core.cli.conducting import carry_out_and_report
from workbench_core.studies.saved.files import list_studies
from workbench_core.studies.verdicts.notes import TIMING_WAITS

MLP = ("--set=model.source=mlp", "--set=train.threads=1")
FINDING_KEYS = ["estimate", "low", "high", "verdict"]


@pytest.mark.slow
def test_a_verdict_prints_its_json_and_saves_a_table_and_a_figure(cli, small_file, tmp_path):
    table, figure = tmp_path / "verdict.tex", tmp_path / "verdict.pdf"
    arguments = [*MLP, "--try=train.lr=0", "--seeds=3", "--json", "--out", table, "--out", figure]
    verdict = cli("verdict", small_file, *arguments).json()
    assert " ".join(verdict) == (
        "tried instead_of speed memory quality warm_up notes runs reused study device summary "
        "method"
    )
    assert list(verdict["speed"]) == list(verdict["memory"]) == [*FINDING_KEYS, "old", "new"]
    assert list(verdict["quality"])[:8] == [*FINDING_KEYS, "old", "new", "failed", "metric"]
    assert list(verdict["warm_up"]) == ["old", "new", "pays_off_at_step", "total_steps"]
    for part in ("speed", "memory", "quality"):
        assert verdict[part]["low"] <= verdict[part]["estimate"] <= verdict[part]["high"]
    assert verdict["quality"]["estimate"] < -0.1
    assert "points lower than with train.lr=" in verdict["summary"]
    assert "3 seeds" in verdict["method"] and verdict["device"] in verdict["method"]
    assert "train.lr=0 &" in table.read_text()
    assert figure.read_bytes().startswith(b"%PDF")
    assert cli("studies", "show", verdict["study"], "--json").json() == verdict


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("verdict --try tricks.ampp=true", "Did you mean 'amp'"),
        ("verdict --try train.lr=0.1 --quick --folds 3", "--folds needs whole runs"),
        ("verdict --try train.lr=0.1 --target 90", "Did you mean 0.9"),
        ("ablate --order schedule", "Add --cumulative"),
        ("ablate --dry-run --out table.csv", "no result for --out"),
    ],
)
def test_flags_that_cannot_work_are_refused_at_once(cli, arguments, words):
    assert words in cli(*arguments.split()).wait(2).err


@pytest.mark.slow
def test_a_quick_verdict_warns_of_the_flags_that_need_whole_runs(cli, small_file):
    flags = ("--quick", "--tune-lr", "--seeds=3", "--dry-run")
    warnings = cli("verdict", small_file, *MLP, "--try=tricks.ema=true", *flags).wait().err
    assert "--tune-lr has no effect" in warnings and "--seeds has no effect" in warnings


@pytest.mark.slow
def test_a_dry_run_states_the_cost_and_keeps_nothing(cli, small_file, home):
    tricks = ("--set=tricks.ema=true", "--set=tricks.mixup=true")
    cost = cli("ablate", small_file, *MLP, *tricks, "--folds=4", "--dry-run", "--json").json()
    assert cost["runs"] == 3 * 4 and cost["seconds"] > 0
    assert list_studies() == [] and not list(home.rglob("*.h5"))


@pytest.mark.slow
def test_ctrl_c_in_the_second_trick_reports_the_first(cli, small_file):
    tricks = ("--set=tricks.label_smoothing=true", "--set=tricks.ema=true")
    arguments = ("ablate", small_file, *MLP, *tricks, "--only=quality", "--seeds=4")
    command = cli(*arguments, "--json")
    wait_for(lambda: any(study.rows for study in list_studies()))
    command.process.send_signal(signal.SIGINT)
    (row,) = json.loads(command.wait(130).out)
    assert row["trick"] == "label_smoothing" and len(row["quality"]["new"]) == 4
    assert row["speed"]["estimate"] is None and row["warm_up"]["old"] is None
    assert f"studies resume {row['study']}" in command.err

    lines = cli(*arguments).wait().out.splitlines()
    assert lines[0].startswith("Taking away 2 tricks") and lines[-1].startswith("Method: ")
    assert [line.split()[0] for line in lines[2:5]] == ["Trick", "label_smoothing", "ema"]
    (study,) = list_studies()
    assert study.rows[0].reused == 8


def test_quality_is_told_once_while_the_timings_wait(capsys):
    waiting = SimpleNamespace(rows=[SimpleNamespace(notes=[TIMING_WAITS])], summary="It helps.")

    def carry_out(listener):
        listener.on_update(waiting)
        listener.on_update(waiting)
        return SimpleNamespace(has_answer=False, status="finished")

    carry_out_and_report(carry_out, print, dry_run=False, as_json=True)
    assert capsys.readouterr() == ("", f"It helps. {TIMING_WAITS}\n")

"""Asking, stopping, killing and continuing a saved study."""

import json
import signal
from pathlib import Path

import pytest

from tests.support.runs import assert_same_run
from tests.support.saved_studies import HALTS_AT, in_a_thread, write_table
from tests.support.verdicts import ask_verdict
from tests.support.waiting import wait_for
from workbench_core import InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.experiment import user_code
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.run import read_contents
from workbench_core.studies import conduct as conducting
from workbench_core.studies import timing
from workbench_core.studies.conduct import add_seeds, conduct, resume
from workbench_core.studies.listener import Declined, Listener
from workbench_core.studies.saved.files import list_studies, load_study
from workbench_core.studies.saved.question import Question
from workbench_core.studies.verdicts import speed

LOWER_RATE = {"train.lr": 0.001}


@pytest.fixture
def sittings(monkeypatch):
    """Replaces what a verdict does by a timing and a decision, which count the sittings."""
    sittings = []

    def count(runner, record):
        runner.announce_cost([])
        number = len(sittings) + 1
        timed = record.timed("speed", int, lambda: number)
        decided = record.decided("rate", int, lambda: number)
        sittings.append((record.look, timed, decided))
        record.save(summary="An answer.")

    monkeypatch.setitem(conducting.KINDS, "verdict", count)
    return sittings


def test_asking_again_times_afresh_and_only_more_seeds_are_a_further_look(tiny, sittings):
    first = ask_verdict(tiny, LOWER_RATE, seeds=3)
    again = ask_verdict(tiny.with_values({"name": "Renamed"}), LOWER_RATE, seeds=3)
    more = add_seeds(first.id, 2)
    assert first.id == again.id == more.id and more.looks == [3, 5]
    assert sittings == [(1, 1, 1), (1, 2, 1), (2, 2, 1)]
    assert resume(first.id) == more == load_study(first.id) and len(sittings) == 3


@pytest.mark.slow
def test_fewer_seeds_get_a_study_of_their_own_and_count_as_a_look_if_new(tiny, sittings):
    studies = [ask_verdict(tiny, LOWER_RATE, seeds=seeds) for seeds in (5, 8, 5, 4, 9)]
    assert [study.looks for study in studies] == [[5], [5, 8], [5], [5, 8, 4], [5, 8, 4, 9]]
    assert studies[0].id == studies[1].id == studies[4].id and len(list_studies()) == 3


@pytest.mark.slow
def test_declining_the_cost_changes_nothing_on_disk(tiny, sittings, home):
    no = Listener(on_cost=lambda cost: False)
    with pytest.raises(Declined):
        ask_verdict(tiny, LOWER_RATE, no)
    assert not list(home.glob("runs/studies/*/"))
    saved = ask_verdict(tiny, LOWER_RATE)
    with pytest.raises(Declined):
        add_seeds(saved.id, 5, no)
    assert list_studies() == [saved]


@pytest.mark.slow
@pytest.mark.parametrize("changed", ["data", "code"])
def test_a_study_is_outdated_once_its_data_or_code_changes(gate, sittings, tmp_path, changed):
    first = ask_verdict(gate.experiment, LOWER_RATE)
    assert load_study(first.id).outdated_reason() == ""
    if changed == "data":
        write_table(Path(gate.experiment.data.source), seed=1)
    else:
        with (tmp_path / "gate.py").open("a") as plugin:
            plugin.write("SIZE = 2\n")
        user_code.trust([tmp_path / "gate.py"])
    word = "data" if changed == "data" else "gate.py"
    assert word in load_study(first.id).outdated_reason()
    with pytest.raises(InputError, match=f"cannot be continued.*{word} has changed"):
        add_seeds(first.id, 1)
    second = ask_verdict(gate.experiment, LOWER_RATE)
    assert [study.id for study in list_studies()] == [second.id, first.id]
    assert second.outdated_reason() == ""


@pytest.mark.slow
def test_a_failure_is_saved_and_the_study_can_go_on(tiny, sittings, monkeypatch):
    def fail(runner, record):
        record.timed("speed", int, lambda: 0)
        raise InputError("The cable is loose.")

    with monkeypatch.context() as patch, pytest.raises(InputError):
        patch.setitem(conducting.KINDS, "verdict", fail)
        ask_verdict(tiny, LOWER_RATE)
    (failed,) = list_studies()
    assert (failed.status, failed.error) == ("failed", "The cable is loose.")
    assert (resume(failed.id).status, sittings) == ("finished", [(1, 0, 1)])


@pytest.mark.slow
def test_one_question_is_not_run_twice_at_once(gate):
    gate.close(1)
    result = in_a_thread(lambda: ask_verdict(gate.experiment, LOWER_RATE, seeds=1, only="quality"))
    gate.wait()
    with pytest.raises(InputError, match="is running in another"):
        ask_verdict(gate.experiment, LOWER_RATE, seeds=1, only="quality")
    assert [study.status for study in list_studies()] == ["running"]
    gate.open()
    assert result().status == "finished"


@pytest.mark.slow
def test_a_kill_in_run_4_of_6_continues_from_its_checkpoint(cli, gate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tiny.toml").write_text(gate.experiment.to_toml())
    write_table(Path("other.csv"), seed=1)
    gate.close(4)
    command = cli(
        "verdict",
        "tiny.toml",
        "--try=data.source=other.csv",
        "--seeds=3",
        "--only=quality",
        "--trust",
    )
    gate.wait()
    command.kill()
    (study,) = list_studies()
    wait_for(lambda: not any(LiveFolder(run).has_writer() for run in study.run_files()))
    gate.open()
    (killed,) = [run for run in study.run_files() if open_run(run).status == "interrupted"]
    (listed,) = cli("studies", "--json").json()
    assert (listed["id"], listed["status"]) == (study.id, "interrupted")

    monkeypatch.chdir(tmp_path / "home")
    assert "--trust" in cli("studies", "resume", study.id).wait(2).err
    resumed = cli("studies", "resume", study.id, "--trust", "--json")
    assert resumed.json()["reused"] == 3 and "trains 3 whole runs" in resumed.err
    assert len(study.run_files()) == 6 and load_study(study.id).status == "finished"
    events = read_contents(killed).tables["events"]
    assert events["step"][events["text"] == b"resumed"].tolist() == [HALTS_AT - 1]
    Session(tmp_path / "unbroken.h5").start(open_run(killed).experiment)
    assert_same_run(open_run(killed), open_run(tmp_path / "unbroken.h5"))


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=lambda sent: sent.name)
def test_ctrl_c_in_an_ablations_second_trick_reports_the_first(cli, gate, tmp_path, sent):
    experiment = gate.experiment.with_values({"tricks.label_smoothing": True, "tricks.ema": True})
    (tmp_path / "tiny.toml").write_text(experiment.to_toml())
    ablate = ("ablate", tmp_path / "tiny.toml", "--seeds=1", "--only=quality", "--trust", "--json")
    gate.close(3)
    command = cli(*ablate)
    gate.wait()
    (study,) = list_studies()
    command.process.send_signal(sent)
    (halted,) = [run for run in study.run_files() if open_run(run).status == "running"]
    wait_for(LiveFolder(halted).commands.read_bytes)
    gate.open()
    (first_row,) = json.loads(command.wait(130).out)
    assert f"trickbench studies resume {study.id} --trust" in command.err
    assert (load_study(study.id).status, open_run(halted).status) == ("stopped", "stopped")
    if sent == signal.SIGINT:
        rows = cli(*ablate).json()
        assert len(rows) == 3 and rows[0]["quality"] == first_row["quality"]
        assert rows[0]["reused"] == 2 and len(list_studies()) == 1
        assert read_contents(halted).events("session") == ["started", "resumed"]


@pytest.mark.slow
def test_a_tuning_is_saved_and_keeps_its_trials_when_it_is_stopped(tiny):
    question = Question(kind="tuning", experiment=tiny, goal="memory", budget=2**30)

    def stop_after_a_trial(study):
        if study.timings and study.status == "running":
            raise KeyboardInterrupt

    stopped = conduct(question, Listener(on_update=stop_after_a_trial))
    assert stopped.status == "stopped" and stopped.timings and stopped.tuned is None
    timings = load_study(stopped.id).timings
    finished = resume(stopped.id)
    assert finished.timings == timings and "already fits" in finished.summary
    assert load_study(stopped.id).tuned == finished.tuned


@pytest.mark.gpu
def test_a_verdict_on_a_gpu_is_saved_and_its_baseline_is_reused(mlp, monkeypatch):
    monkeypatch.setattr(speed, "PAIRS", 4)
    monkeypatch.setattr(timing, "PASS_SECONDS", 0.05)
    experiment = mlp.with_values({"train.device": "cuda"})
    first = ask_verdict(experiment, {"train.lr": 0.01}, seeds=2)
    (row,) = first.rows
    assert row.reused == 0 and row.speed.estimate > 0 and row.memory.old > 0
    environments = [open_run(run).environment for run in first.run_files()]
    assert len(environments) == 4
    assert {each["device_name"] for each in environments} == {row.device}
    assert all(each["device"].startswith("cuda") for each in environments)

    second = ask_verdict(experiment, "ema", seeds=2, only="quality")
    assert second.rows[0].reused == 2 and second.rows[0].quality.old == row.quality.old
    on_cpu = ask_verdict(mlp, "ema", seeds=2, only="quality")
    assert on_cpu.rows[0].reused == 0

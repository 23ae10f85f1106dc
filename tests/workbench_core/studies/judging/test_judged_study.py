"""A judgement as a saved study: turns, interruptions, trust, and the commands that show it."""

import json
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.fork_server import ROOT
from tests.support.judged_scripts import Project
from tests.support.waiting import wait_for
from workbench_core import InputError, RunFailed
from workbench_core.spec.experiment import user_code
from workbench_core.store.activity import listed_as_active
from workbench_core.studies.conduct import add_seeds, conduct, resume
from workbench_core.studies.judging.question import commands_question
from workbench_core.studies.listener import Listener
from workbench_core.studies.saved.files import list_studies, load_study
from workbench_core.studies.saved.study import studies_folder

FIXTURE = Path(ROOT) / "tests" / "fixtures" / "judgement-1"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


def question_on(project, **choices):
    return commands_question(project.old, project.new, "accuracy", folder=project.folder, **choices)


def arguments_for(project, seeds):
    commands = ("--old", project.old, "--new", project.new, "--folder", project.folder)
    return "judge", *commands, "--metric", "accuracy", "--seeds", seeds


def test_the_commands_take_turns_and_a_stopped_judgement_goes_on_once_trusted(project):
    project.halt_at("new", 1)
    stopped = conduct(question_on(project, seeds=2), Listener(cancelled=lambda: project.has_halted))
    assert (stopped.status, stopped.has_answer) == ("stopped", False)
    project.release()

    user_code.trusted.clear()
    with pytest.raises(InputError, match=r"(?s)only once you trust them.*train\.py new"):
        resume(stopped.id)
    assert project.calls == ["old 0", "new 0", "new 1"]

    assert conduct(question_on(project, seeds=2)).id == stopped.id
    study = add_seeds(stopped.id, 1)
    assert project.calls[3:] == ["new 1", "old 1", "old 2", "new 2"]
    (verdict,) = study.rows
    assert (verdict.quality.verdict, verdict.quality.look, verdict.reused) == ("worse", 2, 4)
    assert verdict.quality.old == pytest.approx([0.9, 0.901, 0.902])
    assert verdict.quality.new == pytest.approx([0.7, 0.701, 0.702])
    assert load_study(study.id).rows == [verdict]

    project.script.write_text("print('edited')")
    assert study.outdated_reason() == f"{project.script} has changed."
    with pytest.raises(InputError, match="cannot be continued"):
        add_seeds(study.id, 1)


def test_a_failed_judgement_is_kept_with_its_logs(project):
    project.script.write_text("raise SystemExit('No GPU here')")
    with pytest.raises(RunFailed, match="No GPU here"):
        conduct(question_on(project))
    (study,) = list_studies()
    assert study.status == "failed" and "No GPU here" in study.error
    assert "No GPU here" in (study.folder / "old-seed-0.err.log").read_text()


def test_a_script_that_is_edited_between_two_runs_ends_the_judgement(project):
    def edit_after_the_first_run(study):
        if study.timings:
            project.script.write_text("print('edited')")

    with pytest.raises(InputError, match=r"train\.py has changed"):
        conduct(question_on(project), Listener(on_update=edit_after_the_first_run))
    assert project.calls == ["old 0"]


def test_no_command_runs_while_anything_else_trains(project, tmp_path):
    messages = []
    listener = Listener(lambda doing, *_: messages.append(doing), lambda: bool(messages))
    with listed_as_active(tmp_path / "other.h5"):
        assert conduct(question_on(project), listener).status == "stopped"
    assert messages == ["Waiting for the run other.h5 to end, to take timings"]
    assert project.calls == []


@pytest.mark.slow
def test_a_run_that_other_training_has_disturbed_is_taken_again(project, tmp_path):
    other_training = ExitStack()

    def progress(doing, done, total):
        if doing.startswith("Waiting"):
            other_training.close()
        elif not progress.has_disturbed:
            progress.has_disturbed = True
            other_training.enter_context(listed_as_active(tmp_path / "other.h5"))

    progress.has_disturbed = False
    conduct(question_on(project, seeds=1), Listener(progress))
    assert project.calls == ["old 0", "old 0", "new 0"]


@pytest.mark.slow
def test_asking_again_measures_afresh_and_a_warm_up_is_not_scored(project):
    first = conduct(question_on(project, seeds=1, warm_up=True))
    second = conduct(question_on(project, seeds=1, warm_up=True))
    assert first.id != second.id and second.looks == [1]
    assert project.calls == ["old 1000", "new 1000", "old 0", "new 0"] * 2
    assert second.rows[0].quality.old == [0.9]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "exit_status", "status"), [("SIGINT", 130, "stopped"), ("SIGKILL", -9, "interrupted")]
)
def test_a_signal_ends_the_script_too_and_loses_no_finished_run(
    cli, project, name, exit_status, status
):
    project.halt_at("new", 1)
    command = cli(*arguments_for(project, seeds=3))
    wait_for(lambda: project.has_halted)
    command.process.send_signal(getattr(signal, name))
    command.wait(exit_status)
    project.release()
    (listed,) = cli("studies", "--json").json()
    assert (listed["kind"], listed["status"]) == ("judgement", status)

    assert project.new in cli("studies", "show", listed["id"]).wait(2).err
    assert "pass --trust" in cli("studies", "resume", listed["id"]).wait(2).err
    assert len(project.calls) == 3
    answer = cli("studies", "resume", listed["id"], "--trust", "--json").json()
    assert (answer["quality"]["verdict"], answer["reused"]) == ("worse", 2)


@pytest.mark.slow
def test_the_command_answers_as_verdict_does(cli, project, tmp_path):
    figure, table = tmp_path / "figure.svg", tmp_path / "table.csv"
    command = cli(*arguments_for(project, seeds=3), "--json", "--out", figure, "--out", table)
    answer = command.json()
    for part in ("speed", "memory", "quality"):
        assert {"estimate", "low", "high", "verdict", "old", "new"} <= answer[part].keys()
    assert answer["quality"]["estimate"] == pytest.approx(-0.2)
    assert "accuracy is 20.0 points lower than with the old command" in answer["summary"]
    assert "higher 'accuracy' is taken to be better" in command.err
    assert "<svg" in figure.read_text() and "speed verdict" in table.read_text()

    study = answer["study"]
    assert cli("studies", "show", study, "--json").json() == answer
    more = ("studies", "add-seeds", study, "--seeds", 1)
    assert "no cost to state" in cli(*more, "--trust", "--dry-run").wait(2).err
    assert "pass --trust" in cli(*more).wait(2).err
    assert len(project.calls) == 6
    assert "2 looks" in cli(*more, "--trust").wait().out
    assert cli("studies", "delete", study, "--json").json() == []


def test_a_judgement_from_an_earlier_release_opens_and_runs_nothing():
    shutil.copytree(FIXTURE, studies_folder() / "earlier")
    study = load_study("earlier")
    assert study.title == "--width 4 against --width 64 (project)"
    assert not study.question.commands.is_trusted
    assert study.rows[0].quality.verdict == "worse"
    saved = json.loads((FIXTURE / "study.json").read_text())
    assert study.rows[0].speed.estimate == saved["rows"][0]["speed"]["estimate"]
    with pytest.raises(InputError, match="only once you trust them"):
        add_seeds("earlier", 1)

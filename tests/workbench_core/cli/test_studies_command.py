"""The command `trickbench studies`."""

import json

import pytest

from tests.support.saved_studies import tiny_experiment


@pytest.mark.slow
def test_a_verdict_is_costed_listed_shown_continued_and_deleted(cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(tiny_experiment(tmp_path).to_toml())
    verdict = ("verdict", tmp_path / "tiny.toml", "--try=train.lr=0.001", "--only=quality")
    assert cli(*verdict, "--dry-run", "--json").json()["runs"] == 10
    assert cli("studies", "--json").json() == []

    asked = cli(*verdict, "--seeds=2", "--json")
    answer = asked.json()
    assert "This trains 4 whole runs" in asked.err
    (listed,) = cli("studies", "--json").json()
    assert (listed["kind"], listed["status"], listed["outdated"]) == ("verdict", "finished", None)
    assert listed["folder"] == answer["runs"] and listed["summary"] in answer["summary"]
    study = listed["id"]
    assert cli("studies", "show", study, "--json", "--out", tmp_path / "a.csv").json() == answer
    assert "train.lr" in (tmp_path / "a.csv").read_text()

    more = cli("studies", "add-seeds", study, "--seeds=1", "--json").json()
    assert (more["reused"], more["quality"]["look"]) == (4, 2)
    assert more["quality"]["old"][:2] == answer["quality"]["old"]

    with (tmp_path / "table.csv").open("a") as table:
        table.write("0,0,y\n")
    assert "finished, outdated" in cli("studies").wait().out
    assert "It is outdated" in cli("studies", "show", study).wait().err
    assert cli("studies", "delete", study, "--json").json() == []


@pytest.mark.slow
def test_a_tuning_is_shown_again_with_its_experiment(cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(tiny_experiment(tmp_path).to_toml())
    tune = ("tune", tmp_path / "tiny.toml", "--for=memory", "--budget=1GiB", "--json")
    tuned = cli(*tune, "--out", tmp_path / "a.toml").json()
    shown = cli("studies", "show", tuned["study"], "--json", "--out", tmp_path / "b.toml")
    assert shown.json() == tuned
    assert (tmp_path / "a.toml").read_text() == (tmp_path / "b.toml").read_text()
    assert (
        "takes no more seeds"
        in cli("studies", "add-seeds", tuned["study"], "--seeds=1").wait(2).err
    )


def test_a_damaged_study_is_listed(cli, home):
    (home / "runs" / "studies" / "abc").mkdir(parents=True)
    (home / "runs" / "studies" / "abc" / "study.json").write_bytes(b"\xff{")
    (listed,) = json.loads(cli("studies", "--json").wait().out)
    assert (listed["id"], listed["status"]) == ("abc", "unreadable")
    assert "is damaged" in listed["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("shwo abc", "Did you mean 'show'?"),
        ("show", "needs a study's id"),
        ("show abc", "There is no study 'abc'"),
        ("add-seeds abc", "how many seeds"),
        ("resume abc --seeds=2", "takes no --seeds"),
        ("--out=a.csv", "takes no --out"),
    ],
)
def test_a_mistaken_command_is_refused_in_a_sentence(cli, arguments, words):
    assert words in cli("studies", *arguments.split()).wait(2).err

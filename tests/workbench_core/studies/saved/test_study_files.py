"""Reading, listing and deleting saved studies."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.fork_server import ROOT
from tests.test_promises import contains
from workbench_core import InputError, open_run
from workbench_core.store.checkpoints import list_checkpoints
from workbench_core.store.live_folder import LiveFolder
from workbench_core.store.ticket import Ticket, write_ticket
from workbench_core.studies.saved.files import (
    delete_study,
    list_studies,
    load_study,
    lock_study,
    new_study,
    save_study,
)
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.record import StudyRecord
from workbench_core.studies.saved.study import UnreadableStudy

FIRST_FORMAT = Path(ROOT) / "tests" / "fixtures" / "studies-1"
KINDS = ("verdict", "ablation", "folds", "tuning")


@pytest.fixture
def study(tiny):
    return save_study(new_study(Question(kind="verdict", experiment=tiny, trick="ema")))


def test_a_running_study_is_interrupted_once_nobody_holds_its_lock(study):
    lock = lock_study(study.id)
    assert load_study(study.id) == study and study.status == "running"
    for refused in (lock_study, delete_study):
        with pytest.raises(InputError, match="is running in another window or command"):
            refused(study.id)
    lock.release()
    assert load_study(study.id).status == "interrupted"
    delete_study(study.id)
    assert list_studies() == [] and not study.folder.exists()


def test_a_study_is_kept_while_one_of_its_runs_is_on_a_host(study):
    run = study.folder / "away.h5"
    LiveFolder(run).path.mkdir()
    places = {"folder": "/jobs/1", "name": run.name, "moves": {}, "outputs": {}}
    write_ticket(run, Ticket(host="lab", job="1", git=None, **places))
    with pytest.raises(InputError, match="is still on lab"):
        delete_study(study.id)
    assert study.folder.exists()


@pytest.mark.parametrize("name", ["..", "", "../queue", "missing"])
def test_only_a_study_can_be_deleted(study, name):
    with pytest.raises(InputError, match="There is no study"):
        delete_study(name)
    assert study.folder.exists()


def test_a_newer_studys_file_is_listed_and_left_alone(study):
    newer = shutil.copytree(study.folder, study.folder.with_name("newer")) / "study.json"
    newer.write_text('{"format": 2}')
    listed = {each.id: each for each in list_studies()}
    assert listed[study.id].title == "ema (Tiny)"
    assert "Upgrade Trickbench" in listed["newer"].problem
    assert newer.read_text() == '{"format": 2}'


_ANY_JSON = st.sampled_from([None, True, -1, 1e300, "", "x", [], [None], {}, {"table": 1}])


@given(data=st.data())
def test_no_damage_to_a_file_breaks_the_list(study, data):
    fields = study.model_dump()
    part = data.draw(
        st.sampled_from([fields, fields["question"], fields["question"]["experiment"]])
    )
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(_ANY_JSON)
    text = json.dumps(fields)
    (study.folder / "study.json").write_text(text[: data.draw(st.sampled_from([None, None, 50]))])
    (listed,) = list_studies()
    if isinstance(listed, UnreadableStudy):
        assert str(study.folder) in listed.problem
    else:
        assert listed.title and listed.outdated_reason() is not None


def test_a_study_opens_after_its_plugin_is_gone(gate, tmp_path):
    question = Question(kind="ablation", experiment=gate.experiment).self_contained()
    saved = save_study(new_study(question))
    (tmp_path / "gate.py").unlink()
    assert "gate" in load_study(saved.id).question.experiment.tricks


def test_tried_paths_are_made_absolute_and_other_values_stay(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tried = {"data.source": ["b.csv"], "model": {"source": "net.py:Net"}, "tricks.ema": True}
    question = Question(kind="verdict", experiment=tiny, tried=tried).self_contained()
    assert question.tried == {
        "data.source": [f"{tmp_path}/b.csv"],
        "model": {"source": f"{tmp_path}/net.py:Net"},
        "tricks.ema": True,
    }


def test_a_remembered_value_is_computed_once_and_keeps_its_type(study):
    assert StudyRecord(study).decided("rates", tuple[float, float], lambda: (0.1, 3)) == (0.1, 3)
    later = StudyRecord(load_study(study.id))
    assert later.decided("rates", tuple[float, float], pytest.fail) == (0.1, 3)
    assert later.timed("rates", int, lambda: 7) == 7


@pytest.fixture
def first_format(home):
    shutil.copytree(FIRST_FORMAT, home / "runs" / "studies")


@pytest.mark.parametrize("kind", KINDS)
def test_a_study_of_format_1_opens_whole(first_format, kind):
    stored = json.loads((FIRST_FORMAT / kind / "study.json").read_text("utf-8"))
    study = load_study(kind)
    opened = json.dumps(study.model_dump()).replace(
        json.dumps(str(study.folder)), f'"studies/{kind}"'
    )
    assert contains(json.loads(opened), stored)
    assert (study.question.kind, study.status) == (kind, "finished") and study.summary


def test_a_run_without_checkpoints_of_format_1_has_its_weights(first_format):
    (path,) = load_study("ablation").run_files()
    run = open_run(path)
    assert run.status == "finished" and not list_checkpoints(path)
    assert run.weights()["head.weight"].shape == (10, 16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "words"),
    [("verdict", "train.lr=0.2"), ("ablation", "ema"), ("folds", "fold"), ("tuning", "fits")],
)
def test_a_study_of_format_1_is_shown(first_format, cli, kind, words):
    assert words in cli("studies", "show", kind).wait().out

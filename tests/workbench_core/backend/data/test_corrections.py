"""The list of corrections excludes and relabels samples, and a run keeps the list that it used."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench_core as tb
from tests.support import own_datasets
from tests.support.datasets import fashion, write_classes, write_idx, write_image
from tests.support.runs import SGD, assert_same_run, assert_same_weights
from tests.support.scripts import export_script, run_script
from tests.support.tasks import OTHER_TASKS, tiny
from workbench_core import Experiment, InputError, open_run
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.listed_samples import listed_samples
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.corrections import Correction, read_corrections
from workbench_core.spec.experiment.files import save_experiment
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.spec.protocol.inference import EvaluateRequest
from workbench_core.store.corrections import replace_corrections
from workbench_core.studies.branch import make_branch
from workbench_core.studies.verdicts.arms import Arms
from workbench_core.studies.verdicts.notes import on_samples_and_seeds
from workbench_core.studies.verdicts.quality import unmeasured_quality
from workbench_core.studies.whole_runs.shelf import WantedRun
from workbench_core.studies.whole_runs.survey import Survey

FIXTURE = Path(__file__).parents[3] / "fixtures" / "corrections-1.csv"
QUICK = {"model.source": "mlp", "train.threads": 1, "train.steps": 6, "train.batch_size": 8}


@pytest.fixture
def listed(tmp_path):
    """Writes the list, and returns the setting that names it."""

    def listed(*rows, header="sample,action,label"):
        file = tmp_path / "list.csv"
        file.write_text("\n".join([header, *rows]), "utf-8")
        return {"data.corrections": str(file)}

    return listed


@pytest.fixture
def pets(tmp_path):
    folder = write_classes(tmp_path / "pets", {"cat": 12, "dog": 12}, size=(8, 8))
    data = {"source": str(folder), "validation": 0.25}
    return Experiment.from_table({"data": data, "train": {"device": "cpu"}}).with_values(QUICK)


def files_by_split(dataset):
    return {
        split: {"/".join(Path(dataset.store.name(i)).parts[-2:]) for i in samples}
        for split, samples in dataset.splits.items()
    }


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["width", "height", "label"], *rows])
    return path


def row_as_the_window_writes_it(experiment, index, action, label=""):
    (sample,) = listed_samples(dataset_of(experiment), np.array([index]))
    return Correction(sample.sample, action, label, sample.was, sample.check)


@pytest.mark.parametrize("split_by", [{}, {"data.share": 0.5}, {"data.folds": 3, "data.fold": 2}])
def test_corrections_move_no_other_sample_to_another_split(pets, listed, split_by):
    pets = pets.with_values(split_by)
    excluded = {"cat/0.png", "cat/1.png", "dog/7.png"}
    rows = [f"{name},exclude" for name in excluded]
    rows += [f"dog/{number}.png,relabel,cat" for number in range(4)]
    before, after = dataset_of(pets), dataset_of(pets.with_values(listed(*rows)))
    assert files_by_split(after) == {
        split: files - excluded for split, files in files_by_split(before).items()
    }
    changed = np.flatnonzero(before.labels != after.labels)
    assert {Path(after.store.name(i)).name for i in changed} == {f"{n}.png" for n in range(4)}
    assert {after.targets.class_name(index) for index in changed} == {"cat"}


def test_a_relabelled_run_equals_one_on_mended_files(small, fit, listed, tmp_path):
    mended = Path(shutil.copytree(small.data.source, tmp_path / "mended"))
    images, labels = (each[:200] for each in fashion("train"))
    labels[:40] = 3
    write_idx(mended, "train", images, labels)
    rows = [f"item {index},relabel,3" for index in range(40)]
    assert_same_run(fit(QUICK | listed(*rows)), fit(QUICK | {"data.source": str(mended)}))


def test_without_a_list_nothing_that_identifies_an_experiment_changes(pets, listed):
    assert "corrections" not in pets.to_toml().replace(pets.data.source, "")
    only_kept = pets.with_values(listed("cat/0.png,keep"))
    assert dataset_of(only_kept).fingerprint == dataset_of(pets).fingerprint


def test_the_first_release_of_the_format_is_read():
    dataset = dataset_of(tb.load_experiment().with_values({"data.corrections": FIXTURE}))
    assert dataset.train[:2].tolist() == [1, 2] and dataset.targets.class_name(1) == "Bag"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ["cat/1.pgn,exclude"],
            "line 2: the data has no sample 'cat/1.pgn'. Did you mean 'cat/1.png",
        ),
        (["", "cat/1.png,exlude"], "line 3: 'exlude' is no action. Did you mean 'exclude'"),
        (["cat/1.png,relabel,dgo"], "there is no class 'dgo'. Did you mean 'dog'"),
        (["cat/1.png,relabel"], "'relabel' needs the new class"),
        (["cat/1.png,keep,dog"], "'keep' takes no label"),
        ([",exclude"], "names no sample"),
        (["cat/1.png,exclude,,more"], "a cell has no column"),
        (["cat/1.png,exclude", "cat/1.png,keep"], "line 3: line 2 says otherwise"),
        ([f"{a}/{n}.png,exclude" for a in ("cat", "dog") for n in range(12)], "whole train split"),
    ],
)
def test_a_misspelt_row_is_refused(pets, listed, rows, message):
    with pytest.raises(InputError, match=message) as refusal:
        dataset_of(pets.with_values(listed(*rows)))
    assert refusal.value.key == "data.corrections"


def test_a_missing_list_and_another_kind_of_file_are_refused(pets, listed, tmp_path):
    with pytest.raises(InputError, match="Cannot read the list"):
        dataset_of(pets.with_values({"data.corrections": tmp_path / "gone.csv"}))
    with pytest.raises(InputError, match=r"unknown column 'lable'. Did you mean 'label'"):
        dataset_of(pets.with_values(listed(header="sample,action,lable")))
    table = write_rows(tmp_path / "data.csv", [[1, 2, "a"]])
    before = table.read_bytes()
    with pytest.raises(InputError, match="is not a list of corrections"):
        replace_corrections(table, [], [Correction("line 2", "exclude")])
    assert table.read_bytes() == before


def test_a_row_is_refused_once_its_sample_has_changed(pets, tmp_path):
    rows = [[number % 7, number % 5, "ab"[number % 2]] for number in range(30)]
    table = pets.with_values({"data.source": write_rows(tmp_path / "table.csv", rows)})
    file = tmp_path / "list.csv"
    replace_corrections(file, [], [row_as_the_window_writes_it(table, 4, "relabel", "b")])
    assert read_corrections(file)[0].sample == "line 6"
    table = table.with_values({"data.corrections": file})
    assert dataset_of(table.with_values({"seed": 5})).targets.class_name(4) == "b"

    write_rows(tmp_path / "table.csv", rows[2:])
    with pytest.raises(InputError, match="'line 6' is not the sample that this row was written"):
        dataset_of(table)
    rows[4][2] = "b"
    write_rows(tmp_path / "table.csv", rows)
    with pytest.raises(InputError, match="labels 'line 6' as 'b', and no longer as 'a'"):
        dataset_of(table)

    replace_corrections(file, ["line 6"], [row_as_the_window_writes_it(pets, 0, "exclude")])
    write_image(tmp_path / "pets" / "cat" / "0.png", "red")
    with pytest.raises(InputError, match=r"'cat/0.png' is not the sample"):
        dataset_of(pets.with_values({"data.corrections": file}))


def test_samples_are_found_by_full_path_with_backslashes_and_in_a_second_source(
    pets, listed, tmp_path
):
    more = write_classes(tmp_path / "more", {"cat": 4, "dog": 4}, size=(8, 8))
    joined = pets.with_values({"data.source": [pets.data.source, str(more)]})
    rows = [f"{more}/dog/0.png;exclude", "cat\\3.png ; Exclude", "2: cat/1.png;exclude"]
    dataset = dataset_of(joined.with_values(listed(*rows, header="Sample;Action")))
    gone = np.setdiff1d(np.arange(32), np.concatenate([dataset.train, dataset.val]))
    expected = [tmp_path / "pets/cat/3.png", more / "cat/1.png", more / "dog/0.png"]
    assert [Path(dataset.store.name(index)) for index in gone] == expected


names = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1).filter(
    lambda text: text == text.strip() and not text.startswith("'")
)


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(names | st.just("=1+1"), names), max_size=4))
def test_any_names_survive_being_saved(tmp_path_factory, pairs):
    file = tmp_path_factory.mktemp("list") / "list.csv"
    rows = [Correction(sample, "relabel", label) for sample, label in pairs]
    replace_corrections(file, [], rows)
    assert read_corrections(file) == rows


@pytest.mark.parametrize("task", OTHER_TASKS)
def test_samples_of_every_task_can_be_excluded(task, task_data, tmp_path):
    experiment = tiny(task, task_data)
    before = dataset_of(experiment)
    file = tmp_path / "list.csv"
    row = row_as_the_window_writes_it(experiment, before.train[1], "exclude")
    replace_corrections(file, [], [row])
    after = dataset_of(experiment.with_values({"data.corrections": file}))
    assert after.train.tolist() == np.delete(before.train, 1).tolist()
    assert after.val.tolist() == before.val.tolist()
    if not before.targets.one_class_each:
        replace_corrections(file, [row.sample], [Correction(row.sample, "relabel", "a")])
        with pytest.raises(InputError, match="Exclude it instead"):
            dataset_of(experiment.with_values({"data.corrections": file}))


def test_a_run_goes_on_with_its_own_list_after_the_file_and_the_data_have_changed_places(
    pets, fit, listed, tmp_path
):
    setting = listed("cat/0.png,exclude", *(f"dog/{n}.png,relabel,cat" for n in range(5)))
    whole, stopped = fit(setting, pets), fit(setting, pets, stop_at=2)
    assert whole.experiment.data.corrections == setting["data.corrections"]
    listed("no such sample,exclude")

    make_branch(whole.path, 3, {}, tmp_path / "branch.h5")
    Session(tmp_path / "branch.h5").resume()
    assert_same_run(open_run(tmp_path / "branch.h5"), whole)
    with pytest.raises(InputError, match=r"data.corrections cannot change part-way"):
        make_branch(whole.path, 3, {"data.corrections": ""}, tmp_path / "other.h5")
    script, _ = export_script(whole, tmp_path)
    np.testing.assert_allclose(run_script(script)[0], whole.curve("train/loss")[1], rtol=1e-5)

    Path(setting["data.corrections"]).unlink()
    moved = (tmp_path / "pets").rename(tmp_path / "animals")
    Session(stopped.path).resume([moved])
    assert_same_run(open_run(stopped.path), whole)
    scores = handle(EvaluateRequest(whole.path, "train", (moved,)))
    assert scores.classes[0].support > scores.classes[1].support + 2


def test_an_edit_of_the_list_reaches_the_service_and_the_key_of_a_studys_run(pets, listed):
    def state_with(*rows):
        experiment = pets.with_values(listed(*rows))
        key = WantedRun(experiment, Survey(handle).origin(experiment), False, Path()).key
        return key, sum(handle(DataSummaryRequest(experiment)).samples.values())

    first, second = state_with("cat/0.png,exclude"), state_with("cat/0.png,relabel,dog")
    assert first[0] != second[0] and (first[1], second[1]) == (23, 24)
    assert state_with("cat/0.png,exclude") == first


def test_a_saved_experiment_moves_with_its_list(pets, listed, tmp_path):
    save_experiment(pets.with_values(listed()), tmp_path / "pets.toml")
    assert 'corrections = "./list.csv"' in (tmp_path / "pets.toml").read_text("utf-8")
    assert tb.load_experiment(tmp_path / "pets.toml").data.corrections_file == tmp_path / "list.csv"


def test_a_users_dataset_is_relabelled_in_its_batches_and_in_its_script(
    pets, fit, listed, tmp_path, monkeypatch
):
    monkeypatch.setattr(user_code, "trusted", set())
    file = Path(shutil.copy(own_datasets.__file__, tmp_path / "mine.py"))
    user_code.trust([file])
    own = pets.with_values({"data.source": f"{file}:Items", "data.workers": 0})
    own = own.with_values({"data.validation": 0})
    swapped = listed(*(f"item {index},relabel,{1 - index % 2}" for index in range(12)))
    run = fit(swapped, own)
    assert_same_run(run, fit({"data.arguments": {"labels": [1, 0]}}, own))
    script, _ = export_script(run, tmp_path)
    np.testing.assert_allclose(run_script(script)[0], run.curve("train/loss")[1], rtol=1e-5)
    with pytest.raises(InputError, match="A short script cannot relabel"):
        export_script(run, tmp_path / "short", "short-script")

    sorting = {"data.source": f"{file}:sentences", "data.collate": f"{file}:pad"}
    sorting |= {"model.source": f"{file}:MeanOfTokens", **listed("item 0,relabel,1")}
    with pytest.raises(InputError, match="cannot be relabelled"):
        dataset_of(own.with_values(sorting))


def test_a_verdict_on_a_list_says_that_it_changes_what_is_scored(pets, listed):
    arms = Arms(pets, pets.with_values(listed("cat/0.png,relabel,dog")))
    notes = on_samples_and_seeds(arms, unmeasured_quality(TASKS.get(pets.task)))
    expected = "data.corrections applies to validation too, so each arm is scored on its own data."
    assert expected in notes


@pytest.mark.slow
def test_every_rank_trains_on_the_corrected_data(fit, listed):
    rows = [f"item {index},relabel,3" for index in range(60)]
    rows += [f"item {index},exclude" for index in range(60, 100)]
    settings = SGD | {"model.source": "mlp", "train.epochs": 1} | listed(*rows)
    alone = fit(settings | {"train.batch_size": 32})
    ranks = fit(settings | {"train.batch_size": 16, "tricks.ddp.ranks": 2})
    assert ranks.steps == (200 - 40) / 32
    assert_same_weights(ranks, alone, within=1e-5)


@pytest.mark.slow
def test_the_list_travels_to_a_host(sshd, pets, fit, listed, tmp_path):
    experiment = pets.with_values(listed("cat/0.png,exclude", "dog/1.png,relabel,cat"))
    run = tb.train(experiment, on="lab", out=tmp_path / "remote.h5", progress=False)
    local, stopped = fit(base=experiment), fit(base=experiment, stop_at=2)
    assert_same_run(run, local)
    assert run.experiment == experiment
    experiment.data.corrections_file.unlink()
    assert_same_run(tb.resume(stopped.path, on="lab", progress=False), local)

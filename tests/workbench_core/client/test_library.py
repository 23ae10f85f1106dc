"""The list of the runs in a folder."""

import json

import h5py
import pytest

from workbench_core.client.library import Library, is_run, summarise
from workbench_core.store import hdf5
from workbench_core.store.labels import set_labels


def replace_summary(path, change):
    with h5py.File(path, "r+") as file:
        hdf5.replace_fact(file, "summary", change(json.loads(file["summary"][()])))


def test_one_damaged_file_does_not_hide_the_others(fit, tmp_path):
    run = fit()
    (tmp_path / "broken.h5").write_bytes(b"\x89HDF")
    listed = {summary.status: summary for summary in Library(tmp_path).list()}
    assert listed["finished"].value == run.metrics["val/accuracy"]
    assert "damaged" in listed["unreadable"].problem
    assert is_run(run.path) and not is_run(tmp_path / "broken.h5")


def test_a_listing_reads_again_only_the_files_that_changed(fit, tmp_path):
    fit({"name": "same", "train.steps": 1})
    changed = fit({"name": "changed", "train.steps": 1})
    library = Library(tmp_path)
    before = {summary.name: summary for summary in library.list()}
    set_labels(changed.path, tags=["paper"])
    after = {summary.name: summary for summary in library.list()}
    assert after["same"] is before["same"]
    assert after["changed"].tags == ["paper"]
    assert after["changed"].modified == before["changed"].modified


def test_the_stored_summary_is_used_and_its_unknown_keys_are_ignored(fit):
    path = fit({"train.steps": 1}).path
    replace_summary(path, lambda summary: summary | {"note": "stored", "added_later": 1})
    assert summarise(path).note == "stored"


@pytest.mark.parametrize("wrong", [{"tags": 7}, {"steps": "many"}, {"name": None}])
def test_a_summary_with_a_wrong_type_is_worked_out_from_the_run(fit, wrong):
    path = fit({"train.steps": 1}).path
    right = summarise(path)
    replace_summary(path, lambda summary: summary | wrong)
    assert summarise(path) == right

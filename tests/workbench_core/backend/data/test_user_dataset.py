"""A user's own Dataset as the source."""

import json
import pickle

import h5py
import pytest

import workbench_core as tb
from tests.support.runs import assert_same_run
from workbench_core.spec.experiment import user_code

CODE = """
import pathlib, random, torch
pathlib.Path(__file__).with_suffix(".ran").touch()

class Noise(torch.utils.data.Dataset):
    classes = ["dark", "light"]
    def __len__(self):
        return 20
    def __getitem__(self, index):
        if index == 7:
            raise OSError("gone")
        return (torch.rand(3, 8, 8) * random.random() + index % 2) / 2, index % 2
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    (tmp_path / "mine.py").write_text(CODE)
    return tmp_path / "mine.py"


def test_the_file_runs_only_once_trusted_and_the_run_keeps_a_copy(file, cli, tmp_path):
    arguments = ("run", "--set", f"data.source={file}:Noise", "--out", tmp_path / "a.h5")
    assert "--trust" in cli(*arguments).wait(2).err
    assert "--trust" in cli("check-data", f"{file}:Noise").wait(2).err
    assert not file.with_suffix(".ran").exists()
    cli(*arguments, "--trust").wait()
    file.with_suffix(".ran").unlink()
    shown = cli("show", tmp_path / "a.h5", "--json").json()
    assert shown["classes"] == ["dark", "light"] and shown["loader"]["name"] == "dataloader"
    assert "OSError at line 11: gone" in shown["skipped"]["samples"][0]["reason"]
    assert not file.with_suffix(".ran").exists()
    with h5py.File(tmp_path / "a.h5") as run:
        assert json.loads(run["files"][()]) == {str(file): CODE}


@pytest.mark.slow
def test_its_random_numbers_do_not_depend_on_workers_loader_or_resuming(file, fit):
    user_code.trust([file])
    settings = {"data.source": f"{file}:Noise", "train.batch_size": 4}
    whole, stopped = fit(settings | {"data.workers": 0}), fit(settings, stop_at=3)
    assert_same_run(fit(settings | {"data.loader": "fast"}), whole)
    user_code.trusted.clear()
    assert_same_run(tb.resume(stopped.path, trust=True), whole)


@pytest.mark.parametrize("rules", [1, 2])
def test_it_can_be_pickled_for_a_worker_and_an_edited_file_needs_new_trust(file, dataset_of, rules):
    user_code.trust([file])
    dataset = dataset_of(f"{file}:Noise", rules=rules, tensors="converted")
    assert (pickle.loads(pickle.dumps(dataset)).read(3) == dataset.read(3)).all()
    assert (dataset.read(3, epoch=1) != dataset.read(3)).any()
    file.write_text(CODE + "# edited")
    with pytest.raises(tb.InputError, match="trust"):
        dataset_of(f"{file}:Noise")


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        (CODE, "Nois", "Did you mean 'Noise'"),
        ("x = 1\nimport nowhere", "A", "ModuleNotFoundError at line 2"),
        ("class A:\n    def __init__(self, root): pass", "A", "made with no arguments"),
        (CODE.replace(") / 2,", ") - 5,"), "Noise", "leave normalising"),
    ],
)
def test_a_fault_in_the_file_is_explained_by_the_first_rules(file, dataset_of, code, name, message):
    file.write_text(code)
    user_code.trust([file])
    with pytest.raises(tb.InputError, match=message):
        dataset_of(f"{file}:{name}", rules=1)


def test_the_fingerprint_follows_the_samples_and_not_only_the_code(file, dataset_of, monkeypatch):
    file.write_text("import os\nRows = [([float(os.environ['VALUE'])], i % 2) for i in range(9)]")
    user_code.trust([file])
    fingerprints = []
    for value in "112":
        monkeypatch.setenv("VALUE", value)
        fingerprints.append(dataset_of(f"{file}:Rows").fingerprint)
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]

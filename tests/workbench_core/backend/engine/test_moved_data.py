"""Runs whose data, or whose whole project folder, has moved or been copied."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import workbench_core as tb
from tests.support.commands import start_and_stop
from tests.support.datasets import write_classes
from tests.support.runs import assert_same_run
from workbench_core import Experiment, InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.backend.service import dataset_cache
from workbench_core.backend.service.dispatch import handle
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.exports import ExportRequest
from workbench_core.spec.protocol.inference import EvaluateRequest, SampleImagesRequest
from workbench_core.store.hdf5 import read_fact, replace_fact
from workbench_core.store.places import Places
from workbench_core.store.run import read_contents
from workbench_core.studies.branch import make_branch

RUN = Path("runs", "run.h5")
OWN_CODE = """
import torch
class Points(torch.utils.data.Dataset):
    def __len__(self): return 20
    def __getitem__(self, index): return torch.tensor([index / 20, index % 2]), index % 2
class Net(torch.nn.Linear):
    def __init__(self, num_classes=2): super().__init__(2, num_classes)
"""


def ask(request):
    dataset_cache.clear()
    return handle(request, ignore_progress)


def write_table(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    points = np.random.default_rng(seed).normal(size=(40, 2)).round(3)
    path.write_text("u,v,label\n" + "".join(f"{u},{v},{int(u > v)}\n" for u, v in points))
    return path


def experiment_on(source, model="mlp"):
    train = {"steps": 4, "batch_size": 8, "device": "cpu"}
    return Experiment.from_table(
        {"data": {"source": source}, "model": {"source": model}, "train": train}
    )


def stop_a_run(project, source, model="mlp"):
    (project / "runs").mkdir()
    start_and_stop(project / RUN, experiment_on(source, model), 2)


def change_fact(run, name, change):
    with h5py.File(run, "r+") as file:
        replace_fact(file, name, change(read_fact(file, name).value))


def forget_location(run):
    """The first release did not record where a run lay."""
    with h5py.File(run, "r+") as file:
        del file["location"]


@pytest.fixture
def project(tmp_path):
    """A folder with data/t.csv, and a run on it that is stopped halfway."""
    table = write_table(tmp_path / "project" / "data" / "t.csv")
    stop_a_run(tmp_path / "project", str(table))
    return tmp_path / "project"


@pytest.fixture
def whole(project, fit):
    """The same run, never stopped."""
    return fit(base=open_run(project / RUN).experiment)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_moved_project_is_evaluated_exported_branched_and_resumed(project, whole, is_old):
    before = ask(EvaluateRequest(project / RUN, "val"))
    if is_old:
        forget_location(project / RUN)
    moved = project.rename(project.with_name("moved"))
    assert ask(EvaluateRequest(moved / RUN, "val")).accuracy == before.accuracy
    assert ask(SampleImagesRequest(moved / RUN, [0]))[0].path == f"{moved}/data/t.csv, line 2"
    assert ask(ExportRequest(moved / RUN, "script", moved / "train.py")).notes == []
    far = project.parent / "a" / "b" / "c" / "d" / "branch.h5"
    far.parent.mkdir(parents=True)
    make_branch(moved / RUN, 1, {}, far)
    for run in (far, moved / RUN):
        assert Session(run).resume() == "finished"
        assert_same_run(open_run(run), whole)
        assert open_run(run).experiment.data.source == str(moved / "data" / "t.csv")


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(("edited", "kept"), [("project", "copy"), ("copy", "project")])
def test_of_a_project_and_its_copy_the_unchanged_data_is_taken(project, edited, kept, is_old):
    copy = Path(shutil.copytree(project, project.with_name("copy")))
    if is_old:
        forget_location(copy / RUN)
    write_table(project.with_name(edited) / "data" / "t.csv", seed=1)
    (sample,) = ask(SampleImagesRequest(copy / RUN, [0]))
    assert sample.path.startswith(str(project.with_name(kept)))


def test_lost_data_is_named_and_wrong_data_is_refused(project, whole, tmp_path):
    run, elsewhere = project / RUN, tmp_path / "disk" / "x" / "renamed.csv"
    elsewhere.parent.mkdir(parents=True)
    (project / "data" / "t.csv").rename(elsewhere)
    wrong = write_table(tmp_path / "disk" / "wrong.csv", seed=1)
    (tmp_path / "disk" / "empty.csv").touch()
    for data, message in [
        ((), r"no longer at .*t\.csv, nor beside the run.*--data"),
        ((wrong,), r"wrong\.csv is not the data that this run trained on"),
        ((wrong.with_name("empty.csv"),), "cannot be read as this run's data.*no table"),
        ((tmp_path / "typo.csv",), "does not exist"),
        ((elsewhere, wrong), "Give --data once for each"),
    ]:
        with pytest.raises(InputError, match=message):
            Session(run).resume(data)
        for kind in ("script", "report")[: 2 if data else 1]:
            with pytest.raises(InputError, match=message):
                ask(ExportRequest(run, kind, tmp_path / "out", data=data))
    assert open_run(run).status == "stopped"
    Session(run).resume([elsewhere])
    assert_same_run(open_run(run), whole)
    assert ask(EvaluateRequest(run, "val")).samples == 4  # The run now knows the new place.


def test_several_sources_are_named_in_order_or_by_the_folder_that_holds_them(tmp_path):
    sources = [tmp_path / "old" / name for name in ("a", "b")]
    for count, source in enumerate(sources, 3):
        write_classes(source, {"cat": count, "dog": count})
    stop_a_run(tmp_path, list(map(str, sources)))
    new = tmp_path / "disk" / "new"
    new.parent.mkdir()
    (tmp_path / "old").rename(new)

    def first_sample(*data):
        return ask(SampleImagesRequest(tmp_path / RUN, [0], data))[0].path

    assert first_sample(new) == first_sample(new / "b", new / "a")
    (new / "a").rename(new / "x")
    assert first_sample(new / "x", new / "b").startswith(str(new / "x" / "cat"))
    sources[1].parent.mkdir()
    (new / "b").rename(sources[1])
    assert first_sample(new / "x").startswith(str(new / "x" / "cat"))


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True])
def test_python_files_that_moved_along_still_need_trust(tmp_path, monkeypatch, is_old):
    project = tmp_path / "project"
    project.mkdir()
    (project / "points.py").write_text(OWN_CODE)
    (project / "net.py").write_text(OWN_CODE + "# The model.")
    user_code.trust(project.glob("*.py"))
    stop_a_run(project, f"{project}/points.py:Points", f"{project}/net.py:Net")
    if is_old:
        forget_location(project / RUN)
    moved = project.rename(tmp_path / "moved")
    monkeypatch.setattr(user_code, "trusted", set())
    with pytest.raises(InputError, match="runs only once you trust it"):
        Session(moved / RUN).resume()
    assert Session(moved / RUN, trust=True).resume() == "finished"
    assert set(read_contents(moved / RUN).facts["files"]) == set(map(str, moved.glob("*.py")))


def test_a_namesake_with_other_code_is_never_taken_for_the_model(tmp_path):
    (tmp_path / "code").mkdir()
    (file := tmp_path / "code" / "net.py").write_text(OWN_CODE)
    user_code.trust([file])
    stop_a_run(tmp_path, str(write_table(tmp_path / "t.csv")), f"{file}:Net")
    facts = read_contents(tmp_path / RUN).facts
    nearby = file.rename(tmp_path / "net.py")
    assert Places(facts, tmp_path / RUN).experiment().python_files() == [nearby]
    nearby.write_text(OWN_CODE + "print('other code')")
    assert Places(facts, tmp_path / RUN).experiment().python_files() == [file]


def test_a_project_from_windows_finds_its_data(project):
    source = str(project / "data" / "t.csv")
    on_windows = r"C:\\work\\data\\t.csv"
    change_fact(project / RUN, "experiment", lambda text: text.replace(source, on_windows))
    change_fact(project / RUN, "location", lambda _: {"folder": r"C:\work\runs"})
    assert ask(SampleImagesRequest(project / RUN, [0]))[0].path == f"{source}, line 2"


def test_a_run_resumes_on_another_device(project, whole):
    def on_a_gpu(plan):
        return plan | {"choices": plan["choices"] | {"train.device": "cuda:99"}}

    change_fact(project / RUN, "plan", on_a_gpu)
    with pytest.raises(InputError, match=r"trained on cuda:99.*--device"):
        Session(project / RUN).resume()
    with pytest.raises(InputError, match="'tpu' is not on this machine"):
        Session(project / RUN).resume(device="tpu")
    Session(project / RUN).resume(device="cpu")
    assert_same_run(open_run(project / RUN), whole)


@pytest.mark.slow
def test_the_ranks_of_a_distributed_run_take_the_datas_place(tmp_path):
    table = write_table(tmp_path / "t.csv")
    experiment = experiment_on(str(table)).with_values({"tricks.ddp": {"ranks": 2}})
    Session(tmp_path / "whole.h5").start(experiment)
    make_branch(tmp_path / "whole.h5", 0, {}, tmp_path / "again.h5")
    Session(tmp_path / "again.h5").resume([table.rename(tmp_path / "other.csv")], "cpu")
    assert_same_run(open_run(tmp_path / "again.h5"), open_run(tmp_path / "whole.h5"))


@pytest.mark.slow
def test_the_commands_and_the_api_take_the_datas_place(project, whole, tmp_path, cli):
    run, data = project / RUN, (project / "data" / "t.csv").rename(tmp_path / "other.csv")
    assert "--data" in cli("evaluate", run).wait(2).err
    assert cli("evaluate", run, "--data", data, "--json").json()["samples"] == 4
    cli("export", run, "--to", "script", "--out", tmp_path / "train.py", "--data", data).wait()
    cli("branch", run, "--at", 1, "--out", tmp_path / "b.h5", "--data", data).wait()
    copy = shutil.copy(run, project / "copy.h5")
    cli("resume", run, "--data", data, "--device", "cpu").wait()
    for each in (open_run(run), open_run(tmp_path / "b.h5"), tb.resume(copy, data=data)):
        assert_same_run(each, whole)

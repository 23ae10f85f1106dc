"""Data, code and weights go to the host, and the run that comes home has the laptop's paths."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import workbench_core as tb
from tests.support.runs import assert_same_run
from workbench_core import Experiment, InputError, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.client.hosts import transfer
from workbench_core.client.hosts.connection import Connection
from workbench_core.client.hosts.packets import Done, Folder, Put, Seal
from workbench_core.client.hosts.paths import HomePaths, inside
from workbench_core.client.hosts.service import HostService
from workbench_core.client.hosts.transfer import Parcel, upload
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.records import Fact
from workbench_core.spec.protocol.data import DataFilesRequest
from workbench_core.spec.protocol.training import TrainRequest, TrialRequest
from workbench_core.store.commands import send_command
from workbench_core.store.run import read_contents

ODD = """a 'b' "c" $(touch hacked) `touch hacked`; é"""
NET = """
from torch import nn
from parts.sizes import WIDTH

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(3 * 8 * 8, WIDTH), nn.Linear(WIDTH, 2))
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A model that imports a package, and a table whose images lie outside its own folder."""
    monkeypatch.setattr(user_code, "trusted", set())
    folder = tmp_path / ODD
    for name in ("parts", "images", "tables"):
        (folder / name).mkdir(parents=True)
    (folder / "net.py").write_text(NET)
    (folder / "parts" / "__init__.py").touch()
    (folder / "parts" / "sizes.py").write_text("WIDTH = 5\n")
    (folder / "private.py").write_text("SECRET = 1\n")
    rows = ["path,label"]
    pixels = np.random.default_rng(0).integers(0, 256, (20, 8, 8, 3), np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(folder / "images" / f"{number}.png")
        rows.append(f"../images/{number}.png,{'ab'[number % 2]}")
    (folder / "tables" / "labels.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def own(project):
    table = {
        "data": {"source": "tables/labels.csv"},
        "model": {"source": "net.py:Net"},
        "train": {"steps": 4, "batch_size": 4, "device": "cpu", "threads": 1},
    }
    return Experiment.from_table(table, project)


def test_code_travels_only_after_trust(sshd, own, tmp_path):
    with pytest.raises(InputError, match="--trust"):
        tb.train(own, on="lab", out=tmp_path / "a.h5")
    assert list(sshd.home.iterdir()) == [] and list(tmp_path.glob("a.h5*")) == []


@pytest.mark.slow
def test_a_project_with_odd_names_travels_and_works_at_home(sshd, own, project, fit, tmp_path):
    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        subprocess.run([*git, *command], check=True)
    user_code.trust(own.python_files())
    earlier = fit(base=own).path.rename(project / "earlier run.h5")
    experiment = own.with_values({"model.pretrained": str(earlier), "tricks.tensorboard": True})
    local = fit(base=experiment)

    run = tb.train(experiment, on="lab", out=project / f"{ODD}.h5", progress=False)
    assert_same_run(run, local)
    assert run.experiment == experiment
    assert (run.files, run.git) == (local.files, local.git) and run.git["clean"]
    there, here = read_contents(run.path), read_contents(local.path)
    assert there.tables["splits"]["file"].tolist() == here.tables["splits"]["file"].tolist()
    assert sshd.folder.name not in json.dumps(there.facts) and there.facts["last_host"] == "lab"
    assert list(run.path.with_suffix(".tensorboard").glob("events.*"))
    assert not list(sshd.home.rglob("private.py"))
    assert not list(sshd.folder.rglob("hacked")) and not list(tmp_path.rglob("hacked"))

    shutil.rmtree(sshd.home / "cache")
    assert tb.evaluate(run).accuracy == run.metrics["val/accuracy"]
    assert len(tb.predict(run, project / "images")) == 20


@pytest.mark.slow
def test_a_run_with_edited_code_resumes_on_a_host_as_chosen(sshd, own, project, fit, cli):
    user_code.trust(own.python_files())
    whole, stopped = fit(base=own), fit(base=own, stop_at=2).path
    twin = shutil.copy(stopped, stopped.with_name("twin.h5"))
    (project / "parts" / "sizes.py").write_text("WIDTH = 5  # Edited.\n")
    assert "sizes.py" in cli("resume", stopped, "--on", "lab", "--trust").wait(2).err

    cli("resume", stopped, "--on", "lab", "--trust", "--code", "stored").wait()
    assert_same_run(open_run(stopped), whole)
    assert (open_run(stopped).files, open_run(stopped).experiment) == (whole.files, own)

    run = tb.resume(twin, on="lab", trust=True, code="current", progress=False)
    assert run.files.keys() == whole.files.keys()
    assert "Edited" in run.files[str(project / "parts" / "sizes.py")]


@pytest.mark.slow
def test_a_service_copies_data_once_and_again_when_it_changes(sshd, own, project, tmp_path):
    user_code.trust(own.python_files())
    activities = []

    def copies_for(request):
        activities.clear()
        reply = service.ask(request, lambda activity, *_: activities.append(activity))
        return reply, sum(each.startswith("Copying the data") for each in activities)

    with closing(HostService("lab")) as service:
        files, copies = copies_for(DataFilesRequest(own))
        assert copies == 1 and all(file.is_relative_to(project) for file in files)
        sshd.cut()
        trial, copies = copies_for(TrialRequest(own, 4, False))
        assert copies == 0 and trial.samples_per_step == 4

        Image.new("RGB", (8, 8)).save(project / "images" / "3.png")
        assert copies_for(TrainRequest(own, tmp_path / "a.h5")) == ("finished", 1)
    Session(tmp_path / "b.h5").start(own)
    assert_same_run(open_run(tmp_path / "a.h5"), open_run(tmp_path / "b.h5"))
    links = {
        name: [f.stat().st_nlink for f in sshd.home.rglob(name)] for name in ("3.png", "4.png")
    }
    assert links == {"3.png": [1, 1], "4.png": [2, 2]}


@pytest.mark.slow
def test_a_copy_that_reads_differently_is_refused(sshd, own, project, tmp_path, monkeypatch):
    """The host is not sent one image, as if the table named it by a path of the laptop's."""
    user_code.trust(own.python_files())
    with_files = Parcel.with_files

    def without_one(parcel, files):
        return with_files(parcel, [file for file in files if file.name != "7.png"])

    monkeypatch.setattr(Parcel, "with_files", without_one)
    with pytest.raises(InputError, match="make those relative"):
        tb.train(own, on="lab", out=tmp_path / "a.h5", progress=False)
    assert not list(sshd.home.rglob("*.sealed")) and sshd.jobs() == []


@pytest.mark.slow
def test_a_run_on_the_hosts_data_resumes_at_home_with_a_copy(sshd, begin_paused, tiny, fit):
    shutil.copytree(tiny.data.source, sshd.home / "images")
    remote = begin_paused(tiny.with_values({"data.source": "host:~/images"}))
    send_command(remote.path, "stop")
    remote.worker.follow_to_end()
    assert open_run(remote.path).experiment.data.source == "host:~/images"
    with pytest.raises(InputError, match="--data"):
        Session(remote.path).resume()
    run = tb.resume(remote.path, data=tiny.data.source, progress=False)
    assert_same_run(run, fit(base=tiny))
    assert "last_host" not in read_contents(run.path).facts


def test_an_interrupted_copy_goes_on_and_is_never_taken_for_whole(sshd, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "CHUNK_BYTES", 1000)
    data = tmp_path / "data"
    (data / "empty folder").mkdir(parents=True)
    (data / "circle").symlink_to(data)
    contents = {"a": os.urandom(2500), "empty": b"", os.fsdecode(b"\xff"): os.urandom(1700)}
    for name, value in contents.items():
        (data / name).write_bytes(value)
    parcel, folder = Parcel.of([data]), Folder(kind="copy", key="0" * 32)
    sent = []

    class Counting(Connection):
        def call(self, call, reply_type):
            reply = super().call(call, reply_type)
            if isinstance(call, Put):
                sent.append(len(call.data))
            return reply

    with closing(Counting("lab")) as connection:
        connection.cancelled = lambda: len(sent) == 2
        with pytest.raises(Cancelled):
            upload(connection, parcel, folder, "the data")
        connection.cancelled = lambda: False
        with pytest.raises(InputError, match="not whole"):
            connection.call(Seal(folder=folder), Done)
        holdings = upload(connection, parcel, folder, "the data")
        assert not holdings.sealed and sum(sent) == 4200
        connection.call(Seal(folder=folder), Done)
        assert upload(connection, parcel, folder, "the data").sealed

        copy = inside(Path(holdings.path), transfer.mirrored(data))
        assert {
            each.name: each.read_bytes() for each in copy.iterdir() if each.is_file()
        } == contents
        assert (copy / "empty folder").is_dir()
        (copy / "a").unlink()  # As a host does that cleans its caches by age.
        assert not upload(connection, parcel, folder, "the data").sealed
        assert (copy / "a").read_bytes() == contents["a"]


@given(st.lists(st.sampled_from(["..", ".", "a", "", "b c"]), max_size=5).map("/".join))
def test_no_name_from_the_other_machine_leads_out_of_its_folder(tmp_path, name):
    try:
        path = inside(tmp_path, name)
    except InputError:
        assert not name.startswith(("a", "b")) or ".." in name
    else:
        assert tmp_path in path.resolve().parents


def test_only_whole_paths_are_replaced_and_never_the_text_of_code():
    home = HomePaths({"/data": "host:/data", "/cache/C/": "C:\\", "/cache/C/a/b": "C:\\a\\b"})
    assert home.in_text("See /data/x, /database, /my/data and /data.") == (
        "See host:/data/x, /database, /my/data and host:/data."
    )
    assert home.in_tree(["/cache/C/a/b", "/cache/C/d"]) == ["C:\\a\\b", "C:\\d"]
    files = home.in_record(Fact("files", {"/cache/C/net.py": "open('/data')"}))
    assert files.value == {"C:\\net.py": "open('/data')"}

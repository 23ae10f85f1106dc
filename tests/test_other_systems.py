"""What Windows and an Apple GPU need, with their documented behaviour imitated on this system."""

import errno
import os
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from torch.nn import functional

from workbench_core import InputError, train
from workbench_core.backend.probes import timing
from workbench_core.backend.tasks.drawing import to_pictures
from workbench_core.store import disk, lock
from workbench_core.store.labels import set_labels
from workbench_core.store.run import read_contents
from workbench_core.store.summary import labels_of
from workbench_core.store.writer import RunWriter


@pytest.fixture
def windows_files(monkeypatch):
    """As on Windows, a file that is open can be neither deleted nor replaced."""
    if sys.platform == "win32":
        return

    def refuse_if_open(path):
        if os.path.realpath(path) in [file.path for file in psutil.Process().open_files()]:
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = 5
            raise error

    def replace(self, target, usual=Path.replace):
        refuse_if_open(target)
        return usual(self, target)

    def unlink(self, missing_ok=False, usual=Path.unlink):
        refuse_if_open(self)
        usual(self, missing_ok)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(Path, "unlink", unlink)
    monkeypatch.setattr(lock, "sys", SimpleNamespace(platform="win32"))


def test_a_save_waits_for_a_reader_and_names_one_that_stays(fit, windows_files, monkeypatch):
    path = fit({"train.steps": 1}).path
    with path.open("rb") as reader:
        closing = threading.Timer(0.2, reader.close)
        closing.start()
        set_labels(path, name="waited")
        closing.join()
    monkeypatch.setattr(disk, "_READER_WAIT_SECONDS", 0)
    with path.open("rb"), pytest.raises(InputError, match="another program has it open"):
        set_labels(path, name="refused")
    assert labels_of(read_contents(path))["name"] == "waited"


def test_a_writer_leaves_no_lock_behind(tmp_path, windows_files):
    with RunWriter(tmp_path / "runs" / "a.h5", new=True):
        assert (tmp_path / "runs" / "a.h5.live" / "lock").exists()
    assert not list((tmp_path / "runs").iterdir())


@pytest.mark.slow
def test_ranks_meet_without_libuv(small, tmp_path, monkeypatch):
    monkeypatch.setenv("USE_LIBUV", "0")
    settings = {"train.steps": 2, "tricks.ddp": {"ranks": 2}}
    run = train(small, settings, out=tmp_path / "two.h5")
    assert run.status == "finished" and run.tricks["ddp"]["effective"]


def test_a_store_that_is_made_as_torchs_launcher_makes_it_avoids_libuv(monkeypatch):
    from workbench_core.backend.engine.libuv import avoid_libuv_if_unwanted

    asked = []

    class Store:
        def __init__(self, host, port, use_libuv=True):
            asked.append(use_libuv)

    monkeypatch.setattr(torch.distributed, "TCPStore", Store)
    for setting in ("1", "0"):
        monkeypatch.setenv("USE_LIBUV", setting)
        avoid_libuv_if_unwanted()
        Store("127.0.0.1", 0)
    assert asked == [True, False]


class OnMps(torch.Tensor):
    """Like a tensor on MPS, it cannot be resized by area to a side that does not divide its own."""

    device = torch.device("mps")

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is functional.interpolate:
            raise RuntimeError("Adaptive pool MPS: input sizes must be divisible by output sizes.")
        return super().__torch_function__(function, types, args, kwargs)


def test_pictures_of_any_size_are_shrunk_on_mps():
    images = torch.rand(2, 3, 224, 224)
    assert (to_pictures(images.as_subclass(OnMps)) == to_pictures(images)).all()


def test_the_parts_of_a_step_on_mps_are_timed_by_their_work_with_few_waits(monkeypatch):
    device = SimpleNamespace(clock=0.0, queued=0.0, waits=0)

    def synchronize():
        device.clock += device.queued
        device.queued = 0.0
        device.waits += 1

    monkeypatch.setattr(torch.mps, "synchronize", synchronize)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: device.clock))
    work = {"data": 1.0, "forward": 3.0, "backward": 6.0, "update": 2.0}
    timer = timing.StepTimer(torch.device("mps"))
    for _ in range(2):
        device.waits = 0
        for _ in range(10):
            timer.mark(None)
            for part, seconds in work.items():
                device.queued += seconds  # Launching takes no time.
                timer.mark(part)
        assert timer.take() == pytest.approx({part: 10 * each for part, each in work.items()})
        assert device.waits == 6

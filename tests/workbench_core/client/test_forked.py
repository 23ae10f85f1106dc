"""Services that are forked from one process, which has imported torch for them all."""

import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.support.waiting import wait_for
from workbench_core import RunFailed
from workbench_core.client.forked import ForkServer
from workbench_core.errors import Cancelled
from workbench_core.spec.experiment.user_code import trust
from workbench_core.spec.protocol.machine import DevicesRequest
from workbench_core.spec.protocol.training import TrialRequest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its services")

TRICK_THAT_DIES = """
import os

class Hog:
    def change_batch(self, inputs, targets, step):
        os.kill(os.getpid(), 9)
"""
IMPORT_AND_LIST_WHAT_A_FORK_WOULD_LOSE = """
import threading, torch
from workbench_core.backend.service.process import import_handlers

torch._C._cuda_getDeviceCount = lambda: print("asked CUDA") or 0
import_handlers()
print(threading.active_count())
"""


@pytest.fixture
def server():
    server = ForkServer()
    yield server
    server.close()


@pytest.fixture
def services(server):
    with ExitStack() as stack:
        services = server.new_service(), server.new_service()
        for service in services:
            stack.callback(service.close)
        yield services


def test_a_death_is_explained_and_spares_the_other_services(services, small, tmp_path):
    file = tmp_path / "hog.py"
    file.write_text(TRICK_THAT_DIES)
    trust([file])
    experiment = small.with_values({"plugins": [file], "tricks.hog": True})
    dying, other = services
    other.ask(DevicesRequest())
    pid = other._child.pid
    with pytest.raises(RunFailed, match=r"died \(Killed\).*out of memory"):
        dying.ask(TrialRequest(experiment, samples=0, memory=False))
    assert dying.ask(DevicesRequest()) == other.ask(DevicesRequest())
    assert other._child.pid == pid
    (server,) = psutil.Process().children()
    assert {pid, dying._child.pid} < {each.pid for each in server.children(recursive=True)}
    other.close()
    assert not psutil.pid_exists(pid)


def test_services_answer_after_the_server_has_died(services):
    old, new = services
    devices = old.ask(DevicesRequest())
    (server,) = psutil.Process().children()
    server.kill()
    wait_for(lambda: server.status() == psutil.STATUS_ZOMBIE)
    assert old.ask(DevicesRequest()) == new.ask(DevicesRequest()) == devices


@pytest.mark.cold_start
def test_the_wait_for_torch_can_be_cancelled(services):
    with pytest.raises(Cancelled):
        services[0].ask(DevicesRequest(), cancelled=lambda: True)
    assert services[0]._child is None


@pytest.mark.slow
def test_the_servers_imports_leave_cuda_alone_and_start_no_thread():
    command = [sys.executable, "-c", IMPORT_AND_LIST_WHAT_A_FORK_WOULD_LOSE]
    assert subprocess.check_output(command, text=True) == "1\n"

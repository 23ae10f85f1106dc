import pytest

from tests.support.runs import WITH_DROPOUT
from tests.support.waiting import wait_for
from workbench_core import Experiment
from workbench_core.client.hosts.worker import HostWorker
from workbench_core.store.run import read_contents


@pytest.fixture
def tiny(small):
    """An experiment with random draws in each step, on data that the host reads where it is."""
    table = small.to_table() | {"model": {"nodes": WITH_DROPOUT}}
    return Experiment.from_table(table).with_values(
        {"train.threads": 1, "tricks.histograms": {"every": 2}}
    )


@pytest.fixture
def on_host(tiny):
    """The same experiment, with nothing to copy."""
    return tiny.with_values({"data.source": f"host:{tiny.data.source}"})


class Remote:
    """A run on the host that pauses after its first step."""

    def __init__(self, path, experiment, host):
        self.path = path
        self.activities = []
        self.worker = HostWorker(host)
        self.worker.begin(path, experiment, single_step=True)

    def _note(self, activity, done, total):
        self.activities.append(activity)

    def facts(self):
        self.worker.wait(0, self._note)  # This raises if the run has failed.
        return read_contents(self.path).facts if self.worker.started else {}

    def wait_until_paused_at(self, step):
        def is_paused():
            progress = self.facts().get("progress", {})
            return (progress.get("step"), progress.get("activity")) == (step, "paused")

        wait_for(is_paused, 45, lambda: (self.activities[-5:], self.facts().get("progress")))

    def wait_until_connected(self, connected):
        wait_for(lambda: self.facts()["host"]["connected"] == connected)


@pytest.fixture
def begin_paused(sshd, tmp_path):
    begun = []

    def begin_paused(experiment, host="lab"):
        begun.append(Remote(tmp_path / "remote.h5", experiment, host))
        begun[-1].wait_until_paused_at(1)
        return begun[-1]

    yield begin_paused
    for remote in begun:
        remote.worker.shut_down()

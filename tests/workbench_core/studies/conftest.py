import pytest

from tests.support.saved_studies import Gate, tiny_experiment
from tests.support.sweeps import runners
from tests.support.verdicts import on_table, write_table
from tests.support.waiting import wait_for
from workbench_core.studies import timing
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts import speed


@pytest.fixture
def short_timings(monkeypatch):
    monkeypatch.setattr(speed, "PAIRS", 2)
    monkeypatch.setattr(timing, "PASS_SECONDS", 0)


@pytest.fixture
def runner(short_timings):
    with TrialRunner() as runner:
        yield runner


@pytest.fixture
def mlp(small):
    """The `small` experiment with a model that is quicker still."""
    return small.with_values({"model.source": "mlp", "train.threads": 1})


@pytest.fixture
def table(tmp_path):
    """An experiment with no tricks, on a table of 300 rows with something to learn."""
    write_table(tmp_path / "table.csv", rows=300, seed=0, signal=2)
    return on_table(tmp_path / "table.csv")


@pytest.fixture
def folder():
    """The test's queue. Its runners have ended by the time that the test has."""
    folder = JobFolder()
    yield folder
    folder.pause(True)
    wait_for(lambda: not runners(folder), 60)


@pytest.fixture
def tiny(tmp_path):
    return tiny_experiment(tmp_path)


@pytest.fixture
def gate(tmp_path, tiny):
    gate = Gate(tmp_path, tiny)
    yield gate
    gate.open()

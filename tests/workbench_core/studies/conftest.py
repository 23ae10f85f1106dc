import pytest

from workbench_core.studies import timing
from workbench_core.studies.trial_runner import TrialRunner
from workbench_core.studies.verdicts import speed


@pytest.fixture
def runner(monkeypatch):
    """A runner whose timings are as short as they can be."""
    monkeypatch.setattr(speed, "PAIRS", 2)
    monkeypatch.setattr(timing, "PASS_SECONDS", 0)
    with TrialRunner() as runner:
        yield runner


@pytest.fixture
def mlp(small):
    """The `small` experiment with a model that is quicker still."""
    return small.with_values({"model.source": "mlp", "train.threads": 1})

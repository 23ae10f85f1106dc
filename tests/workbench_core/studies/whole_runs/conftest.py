import pytest

from tests.support.saved_studies import Gate, tiny_experiment


@pytest.fixture
def tiny(tmp_path):
    return tiny_experiment(tmp_path)


@pytest.fixture
def gate(tmp_path, tiny):
    gate = Gate(tmp_path, tiny)
    yield gate
    gate.open()

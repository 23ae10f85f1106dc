"""Experiments on the Datasets of `tests/support/own_datasets.py`."""

import shutil

import pytest

from tests.support import own_datasets
from workbench_core import Experiment
from workbench_core.spec.experiment import user_code


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(user_code, "trusted", set())
    (tmp_path / "project").mkdir()
    copy = tmp_path / "project" / "mine.py"
    shutil.copy(own_datasets.__file__, copy)
    user_code.trust([copy])
    return copy


@pytest.fixture
def own(file):
    """`model` is a class in the file, a graph's nodes or a source. `data` are further options."""

    def own(source, model="Recorder", task="classification", **data):
        if isinstance(model, list):
            model = {"nodes": model}
        elif isinstance(model, str):
            model = {"source": f"{file}:{model}" if model[0].isupper() else model}
        data = {"source": f"{file}:{source}", "workers": 0, "validation": 0.25} | data
        train = {"epochs": 2, "batch_size": 4, "device": "cpu", "threads": 1}
        return Experiment.from_table({"task": task, "data": data, "model": model, "train": train})

    return own

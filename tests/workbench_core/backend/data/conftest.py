"""Fixtures that open data, audit it and load it."""

from contextlib import closing

import pytest
import torch

from workbench_core import Experiment
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import open_dataset
from workbench_core.backend.data.loaders.choice import make_loader, unsupported_reason
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Preprocessing
from workbench_core.spec.protocol.base import ignore_progress


@pytest.fixture
def dataset_of():
    """Opens a source for classification. It holds nothing out unless `validation` is given."""

    def dataset_of(source, seed=0, **options):
        values = {"source": source, "validation": 0} | options
        experiment = Experiment.from_table({}).with_values(
            {f"data.{key}": value for key, value in values.items()}
        )
        return open_dataset(experiment.data, seed, experiment.task)

    return dataset_of


@pytest.fixture
def audit_of(dataset_of):
    """Opens a source and audits it."""
    return lambda source, **options: audit(dataset_of(source, **options), ignore_progress)


@pytest.fixture
def load():
    """Every batch of the training split in listed order, and the loader that made them."""

    def load(dataset, name="fast", size=100, epoch=0, layout=torch.contiguous_format, device="cpu"):
        if "not installed" in (unsupported_reason(name, dataset) or ""):
            pytest.skip("needs the dali extra")
        with closing(
            make_loader(name, Preprocessing(dataset), torch.device(device), layout)
        ) as loader:
            return list(loader.load(in_batches(dataset.train, size), epoch)), loader

    return load

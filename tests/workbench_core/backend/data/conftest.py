from contextlib import closing

import pytest
import torch

from workbench_core import Experiment
from workbench_core.backend.data.audit import audit
from workbench_core.backend.data.dataset import open_corpus
from workbench_core.backend.data.listing import silent
from workbench_core.backend.data.loaders.choice import make_loader, obstacle
from workbench_core.backend.data.order import in_batches
from workbench_core.backend.data.preprocessing import Recipe


@pytest.fixture
def corpus_of():
    def corpus_of(source, seed=0, **options):
        values = {"source": source, "validation": 0} | options
        experiment = Experiment.from_table({}).with_values(
            {f"data.{k}": v for k, v in values.items()}
        )
        return open_corpus(experiment.data, seed)

    return corpus_of


@pytest.fixture
def check(corpus_of):
    return lambda source, **options: audit(corpus_of(source, **options), silent)


@pytest.fixture
def load():
    """Every batch of the training split in listed order, and the loader that made them."""

    def load(corpus, name="fast", size=100, epoch=0, layout=torch.contiguous_format, device="cpu"):
        if "not installed" in (obstacle(name, corpus) or ""):
            pytest.skip("needs the dali extra")
        with closing(make_loader(name, Recipe(corpus), torch.device(device), layout)) as loader:
            return list(loader.load(in_batches(corpus.train, size), epoch)), loader

    return load

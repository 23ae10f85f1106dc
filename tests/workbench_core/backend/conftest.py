"""Fixtures for the tests of the backend."""

from functools import partial

import pytest
import torch


@pytest.fixture
def traced_graph_runs(monkeypatch):
    """Has `torch.compile` trace as usual but generate no C++, which is what takes the time.

    The list gets an item each time that a traced graph runs.
    """
    runs = []

    def backend(graph, example_inputs, **options):
        def run(*inputs):
            runs.append(graph)
            return graph(*inputs)

        return run

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    return runs

"""`torch.compile`. Only the slow tests have it generate and compile C++."""

import numpy as np
import pytest
import torch

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_run
from workbench_core import train

# Compiled dropout draws other numbers, and each further batch size would need a graph of its own.
WITHOUT_DROPOUT = [node for node in WITH_DROPOUT if node["op"] != "dropout"]
ONE_GRAPH = SGD | {"model.nodes": WITHOUT_DROPOUT, "train.batch_size": 20, "train.steps": 10}
COMPILE = {"tricks.compile": True}


def test_every_step_runs_the_traced_graph(fit, traced_graph_runs):
    run = fit(ONE_GRAPH | COMPILE)
    assert len(traced_graph_runs) == 10
    evidence = run.tricks["compile"]["evidence"]
    assert (evidence["graphs"], evidence["graph_breaks"]) == (1, 0)
    assert_same_run(run, fit(ONE_GRAPH))


def test_a_failure_to_compile_falls_back_to_eager_and_says_why(fit, monkeypatch):
    def broken_backend(graph, example_inputs, **options):
        raise RuntimeError("This backend is broken.")

    compile = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda model, **options: compile(model, backend=broken_backend, **options)
    )
    run = fit(ONE_GRAPH | COMPILE)
    assert not run.tricks["compile"]["effective"] and "Compiling failed" in run.warnings[0]
    assert_same_run(run, fit(ONE_GRAPH))


@pytest.mark.slow
def test_compiled_kernels_leave_the_losses_alone(fit):
    compiled = fit(ONE_GRAPH | COMPILE)
    assert compiled.tricks["compile"]["effective"]
    _, plain_losses = fit(ONE_GRAPH).curve("train/loss")
    np.testing.assert_allclose(compiled.curve("train/loss")[1], plain_losses, atol=1e-4)


@pytest.mark.slow
def test_histograms_of_a_compiled_model_arrive_and_change_no_bit(check_histograms):
    settings = {"model.nodes": WITH_DROPOUT, "train.batch_size": 20, "train.steps": 6}
    check_histograms(settings | COMPILE)


def test_without_a_compiler_it_runs_eagerly_and_says_why(fit, monkeypatch):
    monkeypatch.setenv("CXX", "/no/c++")
    run = fit(ONE_GRAPH | COMPILE)
    assert not run.tricks["compile"]["effective"] and "No C++" in run.warnings[0]
    assert_same_run(run, fit(ONE_GRAPH))


@pytest.mark.slow
def test_with_a_broken_compiler_it_runs_eagerly_and_says_why(small, fit, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "false")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    run = train(small, ONE_GRAPH | COMPILE)  # In a new process, since torch reads CXX only once.
    assert not run.tricks["compile"]["effective"] and "failed" in run.warnings[0]
    assert_same_run(run, fit(ONE_GRAPH))

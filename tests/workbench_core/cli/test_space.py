"""Commands that save disk space, or that run out of it."""

import sys

import pytest

from tests.support.runs import assert_same_run
from workbench_core import InputError, open_run
from workbench_core.store.trimming import trim_finished_run


def test_trimming_leaves_the_weights_and_the_measurements(fit, cli):
    settings = {"model.source": "mlp", "train.steps": 3, "train.checkpoint_seconds": 0}
    run, untouched = fit(settings), fit(settings)
    weights = sum(values.nbytes for values in run.weights().values())
    before = run.path.stat()
    assert before.st_size > 8 * weights
    assert "less than before" in cli("trim", run.path).wait().out
    assert run.path.stat().st_size < 1.5 * weights and run.path.stat().st_mtime == before.st_mtime
    assert_same_run(open_run(run.path), untouched)
    assert trim_finished_run(run.path) == 0


def test_a_run_that_has_not_finished_keeps_its_checkpoints(fit):
    stopped = fit({"model.source": "mlp"}, stop_at=1)
    before = stopped.path.read_bytes()
    with pytest.raises(InputError, match="needs its checkpoints"):
        trim_finished_run(stopped.path)
    assert stopped.path.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="resource limits")
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["pt2", "tensorboard", "safetensors"])
def test_an_export_onto_a_full_disk_says_so_and_leaves_nothing(kind, fit, cli, tmp_path):
    run = fit({"model.source": "mlp", "train.steps": 2})
    out = tmp_path / "exports" / "out"
    refused = cli("export", run.path, "--to", kind, "--out", out, file_limit=2000).wait(2)
    assert "the disk is full" in refused.err
    assert list(out.parent.iterdir()) == []

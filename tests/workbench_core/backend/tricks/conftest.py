"""Fixtures for the tests of tricks."""

import h5py
import pytest

from tests.support.runs import assert_same_run
from workbench_core.spec.experiment.user_code import trust

PLUGIN_IMPORTS = "import torch\nfrom dataclasses import dataclass\nfrom typing import Literal\n"


@pytest.fixture
def small(small):
    """The usual small experiment on one thread. With models this small, more only cost time."""
    return small.with_values({"train.threads": 1})


@pytest.fixture
def plugin(tmp_path):
    """Writes and trusts a plugin file, and returns the setting that loads it."""

    def write(text):
        file = tmp_path / "idea.py"
        file.write_text(PLUGIN_IMPORTS + text)
        trust([file])
        return {"plugins": [file]}

    return write


@pytest.fixture
def check_histograms(fit):
    """Checks that a run with those settings records histograms, and is no different for it."""

    def check(settings):
        run = fit(settings | {"tricks.histograms.every": 2})
        assert_same_run(run, fit(settings))
        with h5py.File(run.path) as file:
            for kind in ("activations", "gradients"):
                steps = file[f"histograms/{kind}/norm/step"][:].tolist()
                assert steps == [1, *range(2, run.steps + 1, 2)]
            assert sorted(set(file["parameters/step"])) == steps
            assert (file["parameters/update"][:] > 0).any()

    return check

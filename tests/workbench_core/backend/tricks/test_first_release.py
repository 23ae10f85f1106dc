"""A plugin file and a stopped run, both in the form that release 0.1.0 used."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.runs import SGD, WITH_DROPOUT, assert_same_run, assert_same_weights
from tests.support.scripts import export_script, run_script
from workbench_core import open_run
from workbench_core.backend.engine.session import Session
from workbench_core.spec.experiment.user_code import trust

FIXTURES = Path(__file__).parents[3] / "fixtures" / "format-1" / "tricks"
PLUGINS = FIXTURES / "plugins.py"


@pytest.fixture
def with_plugins():
    trust([PLUGINS])
    tricks = {
        "every_hook": {"direction": "down", "every": 3},
        "error_rate": True,
        "doubled_loss": True,
        "accumulation": {"steps": 2},
    }
    return SGD | {"plugins": [PLUGINS], "model.nodes": WITH_DROPOUT, "tricks": tricks}


def test_fields_become_options_and_the_docstring_becomes_the_card(small):
    entry = small.with_values({"plugins": [PLUGINS]}).catalog.get("every_hook")
    defaults = {"noise": 0.05, "every": 2, "halve": True, "layer": "head", "direction": "up"}
    assert entry.options().to_table() == defaults
    assert entry.options.specs()["noise"].help.startswith("The standard deviation")
    assert (entry.card.helps, entry.card.hurts) == ("Testing.", "Accuracy.")


def test_every_method_of_a_plugin_is_called_and_its_state_resumes(fit, with_plugins):
    whole = fit(with_plugins)
    evidence = whole.tricks["every_hook"]["evidence"]
    assert evidence.pop("bias_gradient") > 0
    assert evidence == {
        "setup": "ran",
        "change_batch": "changed the batch, first seen at step 1",
        "before_update": "changed the gradients, first seen at step 3",
        "after_step": "changed the weights, first seen at step 1",
        "last_update": whole.steps,
        "steps_seen": whole.steps,
    }
    assert whole.metrics["val/error_rate"] == pytest.approx(1 - whole.metrics["val/accuracy"])
    first_loss = whole.curve("train/loss")[1][0]
    assert first_loss == pytest.approx(2 * np.log(10), rel=0.1)

    stopped = fit(with_plugins, stop_at=3)
    Session(stopped.path).resume()
    assert_same_run(open_run(stopped.path), whole)


def test_a_script_exported_with_plugins_repeats_the_run(fit, with_plugins, tmp_path):
    run = fit(with_plugins)
    script, notes = export_script(run, tmp_path)
    assert not notes
    losses, weights = run_script(script)
    np.testing.assert_allclose(losses, run.curve("train/loss")[1], rtol=0, atol=1e-5)
    assert weights.keys() == run.weights().keys()
    for key, values in run.weights().items():
        np.testing.assert_allclose(weights[key], values, rtol=0, atol=1e-4, err_msg=key)


def test_the_state_of_tricks_in_a_stopped_run_resumes(fit, tmp_path):
    path = Path(shutil.copy(FIXTURES / "stopped.h5", tmp_path))
    assert open_run(path).status == "stopped"
    Session(path).resume()
    resumed = open_run(path)
    whole = fit(base=resumed.experiment)
    # Another CPU wrote the first steps, so the last bits may differ.
    assert (resumed.status, resumed.steps) == ("finished", whole.steps)
    assert_same_weights(resumed, whole, within=1e-3)
    np.testing.assert_allclose(resumed.curve("train/lr"), whole.curve("train/lr"))
    np.testing.assert_allclose(resumed.curve("val/loss"), whole.curve("val/loss"), atol=1e-3)
    for name in resumed.experiment.tricks:
        evidence = whole.tricks[name]["evidence"]
        for key, value in resumed.tricks[name]["evidence"].items():
            assert value == pytest.approx(evidence[key], rel=0.01), (name, key)

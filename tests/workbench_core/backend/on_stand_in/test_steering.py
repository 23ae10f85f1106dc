"""A run whose data lives on the stand-in GPU can be paused and changed on its way."""

from tests.support.runs import assert_same_run
from workbench_core import open_run
from workbench_core.backend.engine.session import Session


def test_pauses_and_changes_give_the_run_that_copied_data_gives(stand_in_gpu, fit, experiment_for):
    experiment = experiment_for("classification").with_values(
        {
            "train.device": "cuda",
            "train.steps": 5,
            "data.augment": ["flip", "shift"],
            "changes": [{"step": 2, "set": {"train.lr": 0.02, "train.batch_size": 8}}],
        }
    )
    paused = fit(base=experiment, stop_at=3)  # It pauses on its way, and passes the change.
    Session(paused.path).resume()
    resident = open_run(paused.path)
    copied = fit({"data.on_device": "off"}, experiment)
    assert resident.loader["on_device"] and not copied.loader["on_device"]
    assert resident.curve("train/lr")[1][-1] > resident.curve("train/lr")[1][0]
    assert_same_run(resident, copied)

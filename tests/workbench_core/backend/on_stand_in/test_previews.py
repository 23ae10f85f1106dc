"""A preview makes the host wait for the device, so a short run on a GPU draws few of them."""

import numpy as np
import pytest

from workbench_core.store.run import read_contents


@pytest.mark.slow
def test_a_short_run_has_ten_previews_after_that_of_its_first_step(stand_in_gpu, fit):
    run = fit({"train.device": "cuda", "model.source": "mlp", "train.steps": 120})
    steps = read_contents(run.path).tables["images/batch"]["step"]
    assert np.unique(steps).tolist() == [1, *range(12, 121, 12)]

"""Fine-tuning from the window. It downloads pretrained weights."""

import pytest

from tests.support.photographs import write_patches
from workbench_core import Experiment, open_run


@pytest.mark.exhaustive
@pytest.mark.timeout(900)
def test_fine_tuning_from_the_window_beats_training_from_scratch(driver, qtbot, tmp_path):
    settings = {
        "data": {"image_size": 64, "validation": 0.6},
        "train": {"epochs": 6, "batch_size": 16},
    }
    window = driver.open_window(Experiment.from_table(settings | {"tricks": {"schedule": True}}))
    driver.drop(window, write_patches(tmp_path / "photographs"))
    driver.import_resnet("timm:resnet18.a1_in1k")
    scores = []
    for pretrained in (True, False):
        window.workbench.document.edit({"model.pretrained": pretrained}, "")
        driver.press("train")
        qtbot.waitUntil(lambda: not window.workbench.runs.shown.live, timeout=400_000)
        scores.append(open_run(driver.wait_for_the_end().path).metrics["val/accuracy"])
    print(f"Pretrained: {scores[0]:.1%}; from scratch: {scores[1]:.1%}")
    assert scores[0] > scores[1] + 0.05

"""The window keeps its previews off the GPU while a run needs it."""

from app.state.inference_device import inference_device


def test_the_cpu_is_used_while_a_run_trains(headless, driver):
    assert inference_device(headless) == "auto"
    headless.document.edit({"train.steps": 1, "model.source": "mlp"}, "")
    headless.train()
    assert inference_device(headless) == "cpu"
    driver.wait(lambda: inference_device(headless) == "auto")

"""`Run.model()` for each kind of model that an experiment can name."""

import random
import shutil

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.live import PLAIN, Net, splits
from tests.support.tasks import tiny
from workbench_core import InputError
from workbench_core.client.live import live_experiment
from workbench_core.spec.experiment import user_code

USERS_FILE = """
import random
import numpy as np
import torch
from torch import nn

def make():
    torch.manual_seed(1), np.random.seed(1), random.seed(1)
    return nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(784, 10))
"""


def assert_has_weights(module, weights):
    assert not any(each.training for each in module.modules())
    expected = {key: torch.as_tensor(array) for key, array in weights.items()}
    torch.testing.assert_close(dict(module.state_dict()), expected, rtol=0, atol=0)


def test_a_drawn_graph_needs_no_data_and_has_the_averaged_weights(fit, small_data, tmp_path):
    data = shutil.copytree(small_data, tmp_path / "data")
    run = fit({"data.source": data, "train.steps": 2, "tricks.ema": True})
    shutil.rmtree(data)
    module = run.model()
    assert_has_weights(module, run.weights())
    assert module(torch.zeros(2, 1, 28, 28)).shape == (2, 10)


def test_the_runs_normalisation_lets_the_bare_network_repeat_its_score(fit, tmp_path):
    draws = np.random.default_rng(0)
    rows, labels = draws.normal(50, 9, (20, 4)).astype(np.float32), np.arange(20) % 2
    file = tmp_path / "rows.npz"
    np.savez(file, x_train=rows[:12], y_train=labels[:12], x_val=rows[12:], y_val=labels[12:])
    run = fit({"data.source": file, "model.source": "mlp", "train.steps": 1})
    mean, std = map(torch.tensor, run.normalisation)
    logits = run.model()((torch.as_tensor(rows[12:]) - mean) / std)
    loss = nn.functional.cross_entropy(logits, torch.as_tensor(labels[12:]))
    assert loss.item() == pytest.approx(run.metrics["val/loss"], rel=1e-4)


def test_a_users_file_needs_trust_and_cannot_change_the_random_state(fit, tmp_path, monkeypatch):
    file = tmp_path / "seeding.py"
    file.write_text(USERS_FILE)
    user_code.trust([file])
    run = fit({"model.source": f"{file}:make", "train.steps": 1})
    monkeypatch.setattr(user_code, "trusted", set())
    with pytest.raises(InputError, match="trust"):
        run.model()
    before = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
    assert_has_weights(run.model(trust=True), run.weights())
    after = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
    assert after == before


def test_several_models_go_by_name_and_may_be_live(fit, task_data):
    discriminator = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 1))
    gan = tiny("gan", task_data, {"train.steps": 1})
    with live_experiment(gan, model={"discriminator": discriminator}) as experiment:
        run = fit(base=experiment)
    assert_has_weights(run.model(), run.weights("generator"))
    assert_has_weights(run.model("discriminator"), run.weights("discriminator"))
    with pytest.raises(InputError, match="It has: generator, discriminator"):
        run.model("critic")


def test_into_fills_a_module_only_if_all_weights_fit(fit):
    with live_experiment(PLAIN, {"train.steps": 1}, model=Net, data=splits()) as experiment:
        run = fit(base=experiment)
    module = Net()
    assert run.model(into=module) is module
    assert_has_weights(module, run.weights())
    other = Net(num_classes=4)
    before = other.hidden.weight.clone()
    with pytest.raises(InputError, match=r"head\.\w+ has shape \(3,.* and \(4,"):
        run.model(into=other)
    assert torch.equal(other.hidden.weight, before)


@pytest.mark.slow
def test_a_library_model_is_adapted_as_it_was_for_training(fit):
    run = fit({"model.source": "torchvision:shufflenet_v2_x0_5", "train.steps": 1})
    module = run.model()
    assert_has_weights(module, run.weights())
    assert module(torch.zeros(2, 1, 28, 28)).shape == (2, 10)

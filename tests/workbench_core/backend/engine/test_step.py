"""The training step does what a hand-written PyTorch loop does."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, softplus

from tests.support.datasets import fashion
from tests.support.runs import first_weights
from workbench_core.backend.data.batch import MicroBatch
from workbench_core.backend.data.order import epoch_order
from workbench_core.backend.engine.step import train_step
from workbench_core.backend.tasks.base import Loss, Phase
from workbench_core.backend.training.state import TrainState

CPU = torch.device("cpu")


def step_once(model, loss, batches):
    train_state = TrainState(CPU, {"main": model}, (Phase("loss", ("main",), loss),))
    train_state.optimizers["loss"] = torch.optim.SGD(model.parameters(), lr=0)
    micro_batches = [MicroBatch(batch, len(batch)) for batch in batches]
    train_step(train_state, micro_batches, samples=sum(map(len, batches)))


def test_a_short_micro_batch_is_not_overweighted():
    model = nn.Linear(1, 1, bias=False)
    batches = torch.tensor([[1.0], [2.0], [3.0]]).split(2)
    step_once(model, lambda models, x: Loss(models["main"](x).sum(), len(x)), batches)
    assert model.weight.grad.item() == pytest.approx(2.0)


def test_class_weights_are_divided_once_across_micro_batches():
    model, weights = nn.Linear(1, 2), torch.tensor([1.0, 3.0])
    nn.init.zeros_(model.bias)

    def loss(models, labels):
        logits = models["main"](torch.zeros(1, 1))
        return Loss(cross_entropy(logits, labels, weights, reduction="sum"), weights[labels].sum())

    step_once(model, loss, torch.tensor([0, 1]).split(1))
    assert model.bias.grad.tolist() == pytest.approx([0.25, -0.25])


def initial_weights(run, model):
    return [torch.from_numpy(array) for array in first_weights(run, model).values()]


def batches(epochs):
    """The batches of the `small` experiment, in the order that its runs take them."""
    images, labels = (torch.from_numpy(array[:200]) for array in fashion("train"))
    for epoch in range(epochs):
        for index in torch.from_numpy(epoch_order(np.arange(200), 0, epoch)).split(32):
            yield images[index, None] / 255, labels[index].long()


@pytest.mark.parametrize(
    ("name", "make_optimizer"),
    [
        ("sgd", lambda parameters: torch.optim.SGD(parameters, 0.001, momentum=0.9)),
        ("adam", torch.optim.Adam),
        ("adamw", torch.optim.AdamW),
    ],
)
def test_with_no_tricks_the_run_is_a_hand_written_loop(fit, name, make_optimizer):
    run = fit({"train.optimizer": name})
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 5, 2, 2, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 16, 3, 1, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    model.load_state_dict(dict(zip(model.state_dict(), initial_weights(run, "main"), strict=True)))
    optimizer = make_optimizer(model.parameters())
    losses = []
    for inputs, targets in batches(2):
        optimizer.zero_grad()
        loss = cross_entropy(model(inputs), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert run.curve("train/loss")[1].tolist() == losses
    np.testing.assert_array_equal(run.weights()["head.weight"], model[-1].weight.detach())
    images, labels = (torch.from_numpy(array[1000:1050]) for array in fashion("train"))
    logits = model.eval()(images[:, None] / 255)
    assert run.metrics["val/accuracy"] == (logits.argmax(1) == labels).sum().item() / 50
    assert run.metrics["val/loss"] == pytest.approx(cross_entropy(logits, labels.long()).item())


def test_two_optimizers_take_turns_as_in_a_hand_written_gan(fit):
    generator_nodes = [
        {"id": "out", "op": "linear", "out_features": 784},
        {"id": "image", "op": "reshape", "shape": [1, 28, 28]},
    ]
    discriminator_nodes = [
        {"id": "flat", "op": "flatten"},
        {"id": "out", "op": "linear", "out_features": 1},
    ]
    specs = {
        "generator": {"nodes": generator_nodes},
        "discriminator": {"nodes": discriminator_nodes},
    }
    run = fit(
        {"task": "gan", "task_options.noise": 4, "models": specs, "tricks.histograms.every": 2}
    )

    generator, discriminator = nn.Linear(4, 784), nn.Linear(784, 1)
    models = {"generator": generator, "discriminator": discriminator}
    for name, model in models.items():
        model.weight.data, model.bias.data = initial_weights(run, name)
    generator_optimizer = torch.optim.AdamW(generator.parameters())
    discriminator_optimizer = torch.optim.AdamW(discriminator.parameters())
    torch.manual_seed(0)
    for real, _ in batches(2):
        fake = generator(torch.randn(len(real), 4)).detach()
        discriminator_optimizer.zero_grad()
        loss = softplus(-discriminator(real.flatten(1))) + softplus(discriminator(fake))
        loss.mean().backward()
        discriminator_optimizer.step()
        generator_optimizer.zero_grad()
        softplus(-discriminator(generator(torch.randn(len(real), 4)))).mean().backward()
        generator_optimizer.step()

    for name, model in models.items():
        np.testing.assert_allclose(
            run.weights(name)["out.weight"], model.weight.detach(), atol=1e-5
        )
    assert run.tricks["histograms"]["evidence"]["layers"] == 4

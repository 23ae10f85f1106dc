"""A tiny task with two models and two optimizers, shaped like a GAN."""

import torch
from torch.nn.functional import softplus

from workbench_core.catalog.tasks import TaskEntry
from workbench_core.tasks.base import Loss, Phase, Task

ENTRY = TaskEntry(
    "gan",
    "Duel",
    "tests.support.duel:Duel",
    main_metric="val/maker",
    higher_is_better=False,
    takes="Any images.",
    models={"maker": ("mlp",), "critic": ("mlp",)},
)
MODELS = {
    "maker": {"nodes": [{"id": "out", "op": "linear", "out_features": 784}]},
    "critic": {"nodes": [{"id": "out", "op": "linear", "out_features": 1}]},
}


class Duel(Task):
    def phases(self):
        return Phase("critic", ("critic",), self.judge), Phase("maker", ("maker",), self.fool)

    def input_shape(self, model):
        return (4,) if model == "maker" else (784,)

    def check_output(self, model, shape):
        assert shape == ((784,) if model == "maker" else (1,))

    def judge(self, models, batch):
        real = batch["inputs"].flatten(1)
        fake = models["maker"](torch.randn(len(real), 4)).detach()
        losses = softplus(-models["critic"](real)) + softplus(models["critic"](fake))
        return Loss(losses.sum(), len(real))

    def fool(self, models, batch):
        count = len(batch["inputs"])
        return Loss(
            softplus(-models["critic"](models["maker"](torch.randn(count, 4)))).sum(), count
        )

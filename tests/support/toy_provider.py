"""A model provider of one module and one entry. Its sources are `toy:WIDTH`."""

import math

import torch
from torch import nn

from workbench_core import InputError
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.providers.base import ImportProvider
from workbench_core.spec.catalog.providers import ProviderEntry

TOY_PROVIDER = ProviderEntry(
    "toy",
    "Toy models",
    "tests.support.toy_provider:ToyProvider",
    pattern="toy:.*",
    usage="toy:WIDTH",
    has_hub=True,
)


class ToyNet(nn.Module):
    """Its head has 1,000 outputs, as that of a library's model would."""

    def __init__(self, inputs, width, scale=1.0):
        super().__init__()
        self.hidden = nn.Linear(inputs, width)
        self.activation = nn.ReLU()
        self.head = nn.Linear(width, 1000)
        self.scale = scale

    def forward(self, x):
        return self.head(self.activation(self.hidden(x.flatten(1) * self.scale)))


def trained_toy_net(inputs, width):
    """Stands in for a download. The biases of its hidden layer are 0, 1, 2 and so on."""
    model = ToyNet(inputs, width)
    model.hidden.bias.data = torch.arange(float(width))
    return model


class ToyProvider(ImportProvider):
    def list_models(self, family):
        return ["toy:4", "toy:8"] if family == "scores" else []

    def constructor(self, request):
        if not request.name.isdecimal():
            raise InputError("A toy model's name is its width.", request.key("source"))
        arguments = request.spec.options.arguments
        return Call(ToyNet, math.prod(request.shape), int(request.name), **arguments)

    def hub_model(self, request):
        return Call(trained_toy_net, math.prod(request.shape), int(request.name))

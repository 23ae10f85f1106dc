"""Reads the weights of the layer that looks at the image, as one picture for each unit."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from workbench_core.backend.demonstrations.replay import Replay
from workbench_core.backend.probes.eager_pass import watch_outputs
from workbench_core.backend.probes.layers import layers_of
from workbench_core.errors import InputError
from workbench_core.spec.protocol.replays import FirstLayer
from workbench_core.store.run import open_run

_UNITS_SHOWN = 6
_NO_SUCH_LAYER = (
    "This view needs a model whose first layer is a convolution or a linear layer that reads an "
    "image. Choose another view."
)


def first_layer(path: Path) -> FirstLayer:
    """It shows the units whose weights training has changed the most."""
    run = open_run(path)
    with Replay(replace(run.experiment, changes=())) as replay:
        with closing(replay.state.sample_batches(1)) as batches:
            batch = next(batches).data
        outputs: dict[str, Tensor] = {}
        with (
            torch.no_grad(),
            watch_outputs(replay.state.models, replay.phase, outputs.__setitem__) as models,
        ):
            replay.phase.loss(models, batch)
        layers = dict(layers_of(replay.state.models))
        name = next(
            (each for each in outputs if isinstance(layers[each], nn.Linear | nn.Conv2d)), ""
        )
        images = batch.get("inputs")
        trained = run.weights(replay.phase.trains[0]).get(f"{name}.weight")
        if trained is None or not isinstance(images, Tensor) or images.ndim != 4:
            raise InputError(_NO_SUCH_LAYER)
        weights = torch.tensor(trained).float()
        change = (weights - layers[name].get_parameter("weight").detach().cpu()).flatten(1)
    if weights.ndim == 2:
        if weights.shape[1] != images[0].numel():
            raise InputError(_NO_SUCH_LAYER)
        weights = weights.view(-1, *images.shape[1:])
    shown = change.norm(dim=1).argsort(descending=True)[:_UNITS_SHOWN]
    return FirstLayer(
        image_size=(images.shape[2], images.shape[3]),
        units=weights[shown].mean(dim=1).tolist(),
        weights_per_unit=weights[0].numel(),
        places=outputs[name][0].numel() // len(weights),
    )

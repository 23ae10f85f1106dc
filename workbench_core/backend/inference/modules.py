"""Gives the caller of `Run.model()` a run's model, in the caller's own process."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from workbench_core.backend.data.seeding import seeded
from workbench_core.backend.inference.trained import TrainedModel
from workbench_core.backend.live import handover
from workbench_core.backend.live.offering import snapshots
from workbench_core.backend.models.adapters import as_written
from workbench_core.backend.models.surgery import load_whole
from workbench_core.errors import InputError
from workbench_core.spec.experiment import live, user_code
from workbench_core.store.places import Places
from workbench_core.store.run import Run, read_contents


def module_of(run: Run, name: str | None, into: object, trust: bool) -> nn.Module:
    """See `Run.model`."""
    if into is not None:
        return _filled(into, run, name or "main")
    contents = read_contents(run.path)
    places = Places(contents.facts, run.path)
    contents.facts = places.facts()
    experiment = places.experiment()
    name = name or next(iter(experiment.models))
    if name not in experiment.models:
        names = ", ".join(experiment.models)
        raise InputError(f"This run has no model '{name}'. It has: {names}.")
    if trust:
        user_code.trust(file for file in experiment.python_files() if file.is_file())
    source = experiment.models[name].source or ""
    if live.is_live(source) and source not in snapshots:
        arguments = "into=module" if name == "main" else f'"{name}", into=module'
        raise InputError(
            f"This run trained the live model {live.name_in(source)}, which its file does not "
            f"hold. Make a module that is built in the same way, and call run.model({arguments}).",
            live.KEY,
        )
    # Building draws initial weights, and the user's code may draw from any generator.
    with seeded(experiment.seed), _remembered(source):
        return as_written(TrainedModel.of(run.path, contents).models[name])


@contextmanager
def _remembered(source: str) -> Iterator[None]:
    """Lets the live provider build a model that this process has trained."""
    if source in snapshots:
        handover.in_this_process[source] = snapshots[source].restore
    try:
        yield
    finally:
        handover.in_this_process.pop(source, None)


def _filled(module: object, run: Run, name: str) -> nn.Module:
    """The module with the run's weights. It is left as it was unless all of them fit."""
    if not isinstance(module, nn.Module):
        raise InputError("into= takes an nn.Module that is already made, as in into=Net().")
    weights = {key: torch.as_tensor(array) for key, array in run.weights(name).items()}
    if misfit := _misfit(module, weights):
        raise InputError(
            f"The run's weights do not fit into={type(module).__name__}: {misfit}. Pass a module "
            "that is built as the run's was."
        )
    load_whole(module, weights)
    return module.eval()


def _misfit(module: nn.Module, weights: dict[str, torch.Tensor]) -> str | None:
    own = module.state_dict(keep_vars=True)
    if missing := own.keys() - weights.keys():
        return f"the run has no {min(missing)}"
    if extra := weights.keys() - own.keys():
        return f"the module has no {min(extra)}"
    for key, tensor in weights.items():
        if not nn.parameter.is_lazy(own[key]) and own[key].shape != tensor.shape:
            shapes = tuple(tensor.shape), tuple(own[key].shape)
            return f"{key} has shape {shapes[0]} in the run, and {shapes[1]} in the module"
    return None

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
from workbench_core.backend.models.low_rank import merge_adapters
from workbench_core.backend.models.surgery import load_whole
from workbench_core.backend.tricks.layer_changes import recorded_changes, repeat_changes
from workbench_core.errors import InputError
from workbench_core.spec.experiment import live
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.experiment.watched import watched_script
from workbench_core.store.places import Places
from workbench_core.store.run import Run, read_contents
from workbench_core.store.run_code import running_code_of


def module_of(
    run: Run, name: str | None, into: object, trust: bool, code: CodeChoice | None
) -> nn.Module:
    """See `Run.model`."""
    contents = read_contents(run.path)
    if into is not None:
        filled = _filled(into, run, name or "main")
        repeat_changes(filled, recorded_changes(contents.facts))
        return filled
    if watched := watched_script(contents.facts):
        raise _needs_module(f"watched your own {watched['model']}", "main")
    models = run.experiment.models
    name = name or next(iter(models))
    if name not in models:
        raise InputError(f"This run has no model '{name}'. It has: {', '.join(models)}.")
    source = models[name].source or ""
    if live.is_live(source) and source not in snapshots:
        raise _needs_module(f"trained the live model {live.name_in(source)}", name)
    # Building draws initial weights, and the user's code may draw from any generator.
    with (
        running_code_of(run.path, trust=trust, code=code),
        seeded(run.experiment.seed),
        _remembered(source),
    ):
        contents.facts = Places(contents.facts, run.path).facts()
        trained = TrainedModel.of(run.path, contents, [name])
        return trained.predictor if trained.tricks else as_written(trained.model)


def _needs_module(origin: str, name: str) -> InputError:
    arguments = "into=module" if name == "main" else f'"{name}", into=module'
    return InputError(
        f"This run {origin}, which its file does not hold. Make a module that is built in the "
        f"same way, and call run.model({arguments})."
    )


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
    weights = merge_adapters(weights)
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

"""Builds any model that an experiment names, by way of the provider that its source belongs to."""

from collections.abc import Mapping

import torch

from workbench_core.backend.models.calling import connect_inputs
from workbench_core.backend.models.layer_context import Shape
from workbench_core.backend.models.logits import prepare_for_loss
from workbench_core.backend.models.pretrained import add_file_weights
from workbench_core.backend.models.providers.base import Provider
from workbench_core.backend.models.replacing import replace_layers
from workbench_core.backend.models.request import BuiltModel, ModelRequest, TaskNeeds
from workbench_core.backend.models.transfer import freeze_batch_norm
from workbench_core.errors import InputError
from workbench_core.spec.catalog.providers import PROVIDERS, ProviderEntry
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.catalog.tasks import DRAWABLE, TASKS, Family
from workbench_core.spec.experiment.model import ModelSpec


def make_model(
    spec: ModelSpec,
    shape: Shape,
    classes: int,
    seed: int,
    where: str = "model",
    load: bool = True,
    family: Family = "scores",
    sizes: Mapping[str, int] | None = None,
    needs: TaskNeeds | None = None,
) -> BuiltModel:
    """Builds the model, loads its pretrained weights, and replaces the layers that it lists.

    Pass `load=False` to leave pretrained weights unread, when a checkpoint will overwrite them.
    `ModelRequest` explains the other arguments. The global random generator is left as it was.
    """
    check_family(spec, family, where)
    request = ModelRequest(
        spec, shape, classes, seed, where, family, sizes or {}, needs or TaskNeeds()
    )
    provider = _provider(spec.provider)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        built = provider.build(request)
        if not spec.imported:
            connect_inputs(built, request)
        if spec.weights == "hub":
            provider.add_hub_weights(built, request, load)
            built.plain_lines = provider.plain_hub_lines(built, request)
        elif spec.weights is not None:
            add_file_weights(built, spec.weights, request, load)
        replace_layers(built, request)
        if spec.imported:
            _settle_batch_norm(built, request, provider.frozen_batch_norm_eps(request))
        if family in DRAWABLE:
            prepare_for_loss(built, request)
    return built


def _settle_batch_norm(built: BuiltModel, request: ModelRequest, eps: float | None) -> None:
    """Follows `model.batch_norm`. `eps` is None if the provider would leave the layers live."""
    choice = request.spec.options.batch_norm
    if choice == "auto":
        choice = "live" if eps is None else "frozen"
    built.choices["batch_norm"] = choice
    if choice == "live":
        return
    count = freeze_batch_norm(built.model, eps)
    built.lines.append(Snippet(f"freeze_batch_norm(model, {eps})", helpers=(freeze_batch_norm,)))
    if count:
        built.notes.append(f"{count} BatchNorm layers are frozen ({request.key('batch_norm')}).")
    else:
        built.warnings.append(f"{request.key('batch_norm')} finds no BatchNorm2d layer to freeze.")


def list_models(family: Family = "scores") -> list[str]:
    """The sources that the import dialog offers for a task of that family."""
    return [source for entry in PROVIDERS for source in _provider(entry).list_models(family)]


def check_family(spec: ModelSpec, family: Family, where: str) -> None:
    """Refuses a model that cannot give the kind of output that the task needs."""
    if _provider(spec.provider).suits(spec, family):
        return
    task = next(task for task in TASKS if task.family == family)
    usual_sources = next(iter(task.models.values()))
    raise InputError(
        f"{spec.source or 'A drawn graph'} does not suit this task. Set {where}.source to "
        f"another model, such as {usual_sources[0]}.",
        f"{where}.source",
    )


def _provider(entry: ProviderEntry) -> Provider:
    return entry.load()()

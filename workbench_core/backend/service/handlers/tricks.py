"""Answers the request for each trick's availability and plain PyTorch code."""

from typing import Any

from workbench_core.backend.engine.hardware import choose_device
from workbench_core.backend.engine.memory_check import check_memory
from workbench_core.backend.service.dataset_cache import task_for
from workbench_core.backend.service.registry import handles
from workbench_core.backend.service.suggestions import situations_of, suggest_tricks
from workbench_core.backend.training.builders import make_models, make_train_state
from workbench_core.backend.tricks.base import Trick
from workbench_core.backend.tricks.trick_set import make_trick, warnings
from workbench_core.errors import TrickbenchError
from workbench_core.spec.catalog.snippets import card_lines
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.tricks import TrickAvailability, TricksRequest


@handles(TricksRequest)
def check_tricks(request: TricksRequest, progress: Progress) -> list[TrickAvailability]:
    experiment = request.experiment
    task = task_for(experiment, progress)
    device = choose_device(experiment.train.device)
    check_memory(task, device)  # A model for huge images can fill the memory with its weights.
    models = make_models(task, load=False)
    train_state = make_train_state(task, models, device)
    situations = situations_of(task, train_state)
    tricks = [_check(make_trick(entry, train_state, task)) for entry in experiment.catalog]
    suggested = suggest_tricks(experiment, situations, tricks)
    return [
        trick.model_copy(update={"suggestion": suggested[trick.name].value})
        if trick.name in suggested
        else trick
        for trick in tricks
    ]


def _check(trick: Trick[Any]) -> TrickAvailability:
    name = trick.entry.name
    try:
        if trick.is_on:
            trick.shape_model()
        if reason := trick.task.unmet_need(trick.entry.needs):
            return _unavailable(name, reason)
        reason = trick.unsupported_reason()
        return TrickAvailability(
            name=name,
            available=not reason,
            reason=reason or " ".join(warnings(trick)),
            code=card_lines(trick.code()),
            layers=trick.layers_chosen(),
        )
    except TrickbenchError as error:
        return _unavailable(name, str(error))


def _unavailable(name: str, reason: str) -> TrickAvailability:
    return TrickAvailability(name=name, available=False, reason=reason, code={}, layers=[])

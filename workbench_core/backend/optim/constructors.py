"""Finds an optimizer's constructor, the arguments to call it with, and its name in a script."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch.optim import Optimizer

from workbench_core.errors import InputError, first_line, suggest
from workbench_core.spec.catalog.optimizers import (
    DEFAULT_MOMENTUM,
    OptimizerArguments,
    OptimizerEntry,
)
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.imported_optimizers import (
    KEY,
    OPTIONS_KEY,
    TIMM,
    class_reference,
    constructor_arguments,
)
from workbench_core.spec.experiment.sections import TrainOptions

_LIBRARIES = ("torch.optim", "timm.optim", "schedulefree")
"""A script imports these modules. It gets a copy of an optimizer from anywhere else."""


@dataclass(frozen=True)
class Constructor:
    """How to make the experiment's optimizer, apart from its parameters."""

    function: Callable[..., Optimizer]
    code: Snippet
    """The expression for `function` in a script."""
    arguments: OptimizerArguments
    takes_momentum: bool

    @property
    def has_evaluation_weights(self) -> bool:
        """Whether `eval()` puts other weights into the model, as a schedule-free optimizer does."""
        return all(hasattr(_class_of(self.function), mode) for mode in ("train", "eval"))


def constructor_of(train: TrainOptions) -> Constructor:
    entry = train.optimizer_entry
    if entry.implementation.startswith(("timm.", TIMM)) and find_spec("timm") is None:
        raise InputError(
            f"{entry.title} needs timm. Install Trickbench with its 'timm' extra.", KEY
        )
    if not entry.is_imported:
        takes_momentum = entry.momentum_is is not None
        arguments = train.optimizer_arguments()
        return Constructor(entry.load(), _name_in_script(entry), arguments, takes_momentum)
    if reference := class_reference(train.optimizer):
        function, code = _load_class(*reference), user_code.snippet(*reference)
    else:
        function, code = _load_from_timm(train.optimizer.removeprefix(TIMM))
    _refuse_closures(function, entry)
    momentum = _momentum_arguments(_parameters_of(function), train.momentum)
    options = constructor_arguments(train.optimizer_options)
    arguments = {"lr": train.lr, **momentum, **options}
    if train.decay or "weight_decay" in _parameters_of(function):
        arguments["weight_decay"] = train.decay
    _check_arguments(function, arguments, entry)
    return Constructor(function, code, arguments, bool(momentum.keys() - options.keys()))


def _name_in_script(entry: OptimizerEntry) -> Snippet:
    module, _, name = entry.implementation.partition(":")
    if module in _LIBRARIES:
        return Snippet(f"{module}.{name}", imports=(f"import {module.partition('.')[0]}",))
    return Snippet(name, helpers=(entry.load(),))


def _load_class(file: Path, name: str) -> Callable[..., Optimizer]:
    found = user_code.load(file, name)
    if not (isinstance(found, type) and issubclass(found, Optimizer)):
        raise InputError(f"{name} in {file} must be a subclass of torch.optim.Optimizer.", KEY)
    return found


def _load_from_timm(name: str) -> tuple[Callable[..., Optimizer], Snippet]:
    from timm import optim

    names = [str(each) for each in optim.list_optimizers()]
    if name.lower() not in names:
        raise InputError(f"timm has no optimizer '{name}'. {suggest(name, names, most=0)}", KEY)
    if optim.get_optimizer_info(name).second_order:
        raise InputError(
            f"timm:{name} needs second derivatives, and the training step keeps only the first. "
            "Choose another optimizer.",
            KEY,
        )
    try:
        function = optim.get_optimizer_class(name)
    except (ImportError, AssertionError) as error:  # Those of apex and of bitsandbytes.
        message = f"timm:{name} cannot run here: {first_line(error)}. Choose another optimizer."
        raise InputError(message, KEY) from None
    return function, Snippet(f"timm.optim.get_optimizer_class({name!r})", imports=("import timm",))


def _class_of(function: Callable[..., Optimizer]) -> Any:
    """timm binds the arguments of a variant with `partial`."""
    return function.func if isinstance(function, partial) else function


def _parameters_of(function: Callable[..., Optimizer]) -> dict[str, inspect.Parameter]:
    """The constructor's named arguments, with those of its parents if it passes on `**kwargs`."""
    found = dict(inspect.signature(function).parameters)
    for parent in _class_of(function).__mro__[1:]:
        passed_on = [name for name, each in found.items() if each.kind is each.VAR_KEYWORD]
        if not passed_on or parent is Optimizer:
            break
        if "__init__" in vars(parent):
            del found[passed_on[0]]
            found = dict(inspect.signature(parent).parameters) | found
    return found


def _refuse_closures(function: Callable[..., Optimizer], entry: OptimizerEntry) -> None:
    try:
        inspect.signature(_class_of(function).step).bind("self")
    except TypeError:
        raise InputError(
            f"{entry.title} needs a closure that computes the loss again, and the training step "
            "calls step() with none. Choose another optimizer.",
            KEY,
        ) from None


def _momentum_arguments(
    parameters: Mapping[str, inspect.Parameter], momentum: float
) -> OptimizerArguments:
    """A class keeps its own first beta for as long as `train.momentum` is left at its default."""
    if "momentum" in parameters:
        return {"momentum": momentum}
    betas = parameters["betas"].default if "betas" in parameters else None
    if isinstance(betas, tuple | list) and momentum != DEFAULT_MOMENTUM:
        return {"betas": (momentum, *betas[1:])}
    return {}


def _check_arguments(
    function: Callable[..., Optimizer], arguments: OptimizerArguments, entry: OptimizerEntry
) -> None:
    parameters = _parameters_of(function)
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return
    if "lr" not in parameters:
        raise InputError(f"The constructor of {entry.title} must take an argument 'lr'.", KEY)
    if "weight_decay" in arguments and "weight_decay" not in parameters:
        key = "train.weight_decay"
        raise InputError(f"{entry.title} has no weight decay. Set {key} to 0.", key)
    for name in arguments:
        if name not in parameters:
            hint = suggest(name, list(parameters)[1:])
            raise InputError(f"{entry.title} has no option '{name}'. {hint}", OPTIONS_KEY)

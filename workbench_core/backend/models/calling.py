"""Matches the tensors of a batch to the parameters of a model's `forward`."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from workbench_core.backend.data.input_form import InputForm
from workbench_core.backend.models import adapters
from workbench_core.backend.models.blank_pass import describe_forward, runs_on_zeros
from workbench_core.backend.models.request import BuiltModel, ModelRequest
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment.layer_names import list_names

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class _Way(NamedTuple):
    """A way to hand a batch's tensors to `forward`."""

    hook: partial[adapters.Arguments] | None
    """It is None if the batch's one tensor is passed as it is."""
    warning: str = ""


def connect_inputs(built: BuiltModel, request: ModelRequest) -> None:
    """Hooks the model so that it can be called with a batch's `inputs`, whatever they hold."""
    signature = inspect.signature(built.model.forward)
    ways = _ways_to_call(signature, request)
    if not ways:
        raise _mismatch(built, request)
    way = ways[0]
    if len(ways) > 1:  # The signature allows several, so the model's own code decides.
        way = next((each for each in ways if _works(each, built, request)), way)
    if way.hook is not None:
        built.hook_inputs(way.hook)
    if way.warning:
        built.warnings.append(way.warning)


def _ways_to_call(signature: inspect.Signature, request: ModelRequest) -> list[_Way]:
    form = request.task.input_form
    if request.spec.options.inputs:
        places = _places_of(request)
        in_order = _Way(partial(adapters.inputs_in_order, places))
        return [in_order] if _accepts(signature, len(places)) else []
    if form is None or not (form.grouped or form.names):
        return [_Way(None)] if _accepts(signature, 1) else []
    if form.names and (by_name := _by_name(signature, form)):
        return [by_name]
    ways = []
    count = len(form.tensors)
    # The order of a dict's keys says nothing about the order of the parameters.
    if _accepts(signature, count) and (count == 1 or not form.names):
        hook = partial(adapters.inputs_in_order, list(range(count)))
        ways.append(_Way(hook if form.grouped else None))
    if _accepts(signature, 1) and request.spec.imported:
        as_dict = partial(adapters.inputs_as_dict, list(form.names))
        ways.append(_Way(as_dict if form.names else partial(adapters.inputs_as_tuple)))
        ways += _without_single_numbers(form)
    return ways


def _without_single_numbers(form: InputForm) -> list[_Way]:
    """Beside their one input, items often hold numbers for other uses, such as a patient's id."""
    places = [place for place, tensor in enumerate(form.tensors) if len(tensor.shape) > 1]
    if len(places) != 1 or len(form.tensors) == 1:
        return []
    taken = form.labels[places[0]]
    others = [label for label in form.labels if label != taken]
    warning = (
        f"The model's forward takes one tensor, so it gets the input '{taken}'. The data's other "
        f"inputs ({list_names(others)}) are left out."
    )
    return [_Way(partial(adapters.inputs_in_order, places), warning)]


def _by_name(signature: inspect.Signature, form: InputForm) -> _Way | None:
    """Keyword arguments, if the dict has a key for each parameter that has no default."""
    parameters = signature.parameters.values()
    named = [each.name for each in parameters if each.kind not in _VARIADIC]
    unmatched = [name for name in form.names if name not in named]
    takes_any = any(each.kind is inspect.Parameter.VAR_KEYWORD for each in parameters)
    matches_none = len(unmatched) == len(form.names)
    if matches_none and (not takes_any or len(form.names) == 1):
        return None
    places = {name: place for place, name in enumerate(form.names) if takes_any or name in named}
    if not _binds(partial(signature.bind, **places)):
        return None
    warning = ""
    if unmatched and named:
        outcome = "go to its **kwargs, which may ignore them" if takes_any else "are left out"
        warning = (
            f"The model's forward has no parameter for some of the data's inputs "
            f"({list_names(unmatched)}), so they {outcome}. It takes {list_names(named)}."
        )
    return _Way(partial(adapters.inputs_by_name, places), warning)


def _places_of(request: ModelRequest) -> list[int]:
    """Where the tensors that `model.inputs` lists are among the batch's."""
    key, form = request.key("inputs"), request.task.input_form
    if form is None:
        raise InputError(f"{key} is for a Dataset that gives several tensors. Empty it.", key)
    for name in request.spec.options.inputs:
        if name not in form.labels:
            hint = suggest(name, form.labels)
            raise InputError(f"{key} names '{name}', which the data does not give. {hint}", key)
    return [form.labels.index(name) for name in request.spec.options.inputs]


def _accepts(signature: inspect.Signature, count: int) -> bool:
    return _binds(partial(signature.bind, *range(count)))


def _binds(bind: Callable[[], object]) -> bool:
    try:
        bind()
    except TypeError:
        return False
    return True


def _works(way: _Way, built: BuiltModel, request: ModelRequest) -> bool:
    if way.hook is None:
        return runs_on_zeros(built.model, request.sample)
    with built.model.register_forward_pre_hook(way.hook, prepend=True, with_kwargs=True):
        return runs_on_zeros(built.model, request.sample)


def _mismatch(built: BuiltModel, request: ModelRequest) -> InputError:
    key, form = request.key("inputs"), request.task.input_form
    takes = "A drawn graph takes one tensor"
    if request.spec.imported:
        takes = f"{request.source} has {describe_forward(built.model)}"
    if request.spec.options.inputs:
        count = len(request.spec.options.inputs)
        return InputError(f"{takes}, but {key} lists {count}. Make them agree.", key)
    if form is None or len(form.tensors) == 1:
        return InputError(
            f"{takes}, but the data gives one tensor. Set data.source to a Dataset of your own "
            "that gives them all.",
            request.key("source"),
        )
    return InputError(
        f"{takes}, but the data gives {len(form.tensors)} inputs: {', '.join(form.labels)}. "
        f"Set {key} to those that the model takes, in its order.",
        key,
    )

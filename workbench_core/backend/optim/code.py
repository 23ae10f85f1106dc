"""Writes the call that makes the experiment's optimizer in a script."""

import inspect
from collections.abc import Mapping, Sequence

from torch import nn

from workbench_core.backend.optim.constructors import constructor_of
from workbench_core.backend.optim.factory import in_training_mode, names_of_ends
from workbench_core.spec.catalog.snippets import Snippet
from workbench_core.spec.experiment.sections import TrainOptions


def optimizer_call(
    train: TrainOptions,
    models: Mapping[str, nn.Module],
    parameters: str,
    model: str = "model",
    extra: Sequence[Snippet] = (),
    short: bool = False,
) -> Snippet:
    """`parameters` and `model` are the script's expressions, and `extra` the tricks' arguments.

    With several models, the script's `name` says which one is meant. A `short` call leaves out the
    arguments that have their default values.
    """
    constructor = constructor_of(train)
    declared = inspect.signature(constructor.function).parameters
    arguments = [parameters, "lr=LR"]
    for name, value in constructor.arguments.items():
        is_default = name in declared and declared[name].default == value
        if name != "lr" and not (short and is_default):
            arguments.append(f"{name}={value!r}")
    if train.optimizer_entry.takes_ends:
        ends = {name: names_of_ends(each) for name, each in models.items()}
        names = repr(*ends.values()) if len(ends) == 1 else f"{ends!r}[name]"
        arguments.append(f"ends=map({model}.get_parameter, {names})")
    arguments += [snippet.lines for snippet in extra]
    call = f"{constructor.code.lines}({', '.join(arguments)})"
    if constructor.has_evaluation_weights:
        includes = (constructor.code, *extra)
        return Snippet(f"in_training_mode({call})", helpers=(in_training_mode,), includes=includes)
    return Snippet(call, includes=(constructor.code, *extra))

"""The optimizers outside the catalog: `timm:NAME`, and a class of the user's or of a library."""

import math
from collections.abc import Mapping
from pathlib import Path

from workbench_core.errors import InputError, suggest
from workbench_core.spec.catalog.optimizers import (
    OPTIMIZERS,
    USUAL_RATE,
    OptimizerArguments,
    OptimizerEntry,
)
from workbench_core.spec.experiment.own_code.references import split_reference

KEY = "train.optimizer"
OPTIONS_KEY = "train.optimizer_options"
TIMM = "timm:"

_RATES_OF_TIMM_FAMILIES = {
    "lion": 0.0003,
    "sgd": 0.05,
    "momentum": 0.05,
    "lamb": 0.01,
    "lar": 1.0,  # LARS and LARC scale the rate by about 0.001.
    "muon": 0.003,
    "rmsproptf": 0.001,
    "rmsprop": 0.0001,
    "adadelta": 1.0,
    "adagrad": 0.01,
    "adafactorbv": 0.003,
    "adafactor": 0.01,
    "novograd": 0.01,
}
"""timm names variants by adding letters, as in `clion` and `nlars`. The first match counts."""
_SET_ELSEWHERE = {"lr": "train.lr", "weight_decay": "train.weight_decay"}


def optimizer_entry(name: str) -> OptimizerEntry:
    """The catalog's entry, or one made for an imported optimizer."""
    if name in OPTIMIZERS:
        return OPTIMIZERS.get(name)
    if name.startswith(TIMM):
        rates = (rate for family, rate in _RATES_OF_TIMM_FAMILIES.items() if family in name.lower())
        return OptimizerEntry(name, name, name, rate=next(rates, USUAL_RATE), is_imported=True)
    if reference := class_reference(name):
        return OptimizerEntry(name, reference[1] or name, name, is_imported=True)
    raise InputError(
        f"Unknown optimizer {repr(name)[:80]} at '{KEY}'. {suggest(name, OPTIMIZERS.names())} "
        "It also takes timm:NAME and file.py:Class.",
        KEY,
    )


def class_reference(name: str) -> tuple[Path, str] | None:
    """The file and the class, if the optimizer is named by its class."""
    return None if name.startswith(TIMM) else split_reference(name)


def constructor_arguments(options: Mapping[str, object]) -> OptimizerArguments:
    """Checks an imported optimizer's options as far as is possible without importing it."""
    arguments: OptimizerArguments = {}
    for name, value in options.items():
        if name in _SET_ELSEWHERE:
            raise InputError(f"Set {_SET_ELSEWHERE[name]}, not {OPTIONS_KEY}.{name}.", OPTIONS_KEY)
        if not name.isidentifier():
            raise InputError(f"{name!r} in {OPTIONS_KEY} is no argument's name.", OPTIONS_KEY)
        if isinstance(value, list | tuple) and all(map(_is_number, value)):
            arguments[name] = tuple(value)
        elif isinstance(value, str) or (isinstance(value, int | float) and _is_number(value)):
            arguments[name] = value
        else:
            raise InputError(
                f"{OPTIONS_KEY}.{name} must be a number, a list of numbers, text, true or false.",
                OPTIONS_KEY,
            )
    return arguments


def _is_number(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))

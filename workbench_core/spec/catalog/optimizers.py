"""The optimizers that `train.optimizer` can name. To add one, add an entry to `OPTIMIZERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench_core.spec.catalog import optimizer_options
from workbench_core.spec.catalog.cards import Card, read_card
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry

OptimizerArguments = dict[str, bool | float | str | tuple[float, ...]]
"""Keyword arguments for an optimizer's constructor. An exported script prints their `repr`."""

DEFAULT_MOMENTUM = 0.9
USUAL_RATE = 0.001


def _with_momentum(momentum: float, options: Options) -> OptimizerArguments:
    return {"momentum": momentum, **options.to_table()}


def _with_betas(momentum: float, options: Options) -> OptimizerArguments:
    others = options.to_table()
    return {"betas": (momentum, others.pop("beta2")), **others}


def _without_momentum(momentum: float, options: Options) -> OptimizerArguments:
    return options.to_table()


@dataclass(frozen=True, kw_only=True)
class OptimizerEntry(Entry):
    """One update rule. Its implementation is a subclass of `torch.optim.Optimizer`.

    The constructor is called with the parameter groups, `lr`, `weight_decay` and `arguments`.
    """

    arguments: Callable[[float, Options], OptimizerArguments] = _without_momentum
    """Takes `train.momentum` and the options, and returns the constructor's other arguments."""
    momentum_is: str | None = None
    """What `train.momentum` means to this optimizer, as the manual says it. None if nothing."""
    needs_momentum: Callable[[Any], bool] = lambda options: False
    """Takes the options, and says whether `train.momentum` must be above 0."""
    rate: float = USUAL_RATE
    """The value that `train.lr = "auto"` stands for."""
    rate_if_unset: float | None = None
    """What a file without `train.lr` has always meant, if that is not `rate`."""
    weight_decay: float = 0.0
    """The value that `train.weight_decay = "auto"` stands for."""
    fused: bool = False
    """Whether the constructor takes `fused=True`."""
    fused_momentum_buffer: str | None = None
    """The key of a momentum buffer that the fused kernel needs for every parameter or for none."""
    takes_ends: bool = False
    """Whether the constructor takes `ends`: the weights of the embeddings and of the head."""
    is_imported: bool = False
    """Whether it is timm's or the user's. Its options are then its constructor's arguments."""

    @cached_property
    def card(self) -> Card:
        return read_card(f"optimizers/{self.name}")


OPTIMIZERS = Registry(
    "optimizer",
    OptimizerEntry(
        "sgd",
        "SGD",
        "torch.optim:SGD",
        optimizer_options.Sgd,
        arguments=_with_momentum,
        momentum_is="the momentum",
        needs_momentum=lambda options: options.nesterov,
        rate=0.05,
        rate_if_unset=USUAL_RATE,
        fused=True,
        fused_momentum_buffer="momentum_buffer",
    ),
    OptimizerEntry(
        "adam",
        "Adam",
        "torch.optim:Adam",
        optimizer_options.Adam,
        arguments=_with_betas,
        momentum_is="the first beta",
        fused=True,
    ),
    OptimizerEntry(
        "adamw",
        "AdamW",
        "torch.optim:AdamW",
        optimizer_options.Adam,
        arguments=_with_betas,
        momentum_is="the first beta",
        weight_decay=0.01,
        fused=True,
    ),
    OptimizerEntry(
        "muon",
        "Muon",
        "workbench_core.backend.optim.muon:Muon",
        optimizer_options.Muon,
        arguments=_with_momentum,
        momentum_is="the momentum",
        rate=0.003,
        weight_decay=0.01,
        fused=True,
        takes_ends=True,
    ),
    OptimizerEntry(
        "schedule_free",
        "Schedule-Free AdamW",
        "schedulefree:AdamWScheduleFree",
        optimizer_options.ScheduleFree,
        arguments=_with_betas,
        momentum_is="the first beta",
        needs_momentum=lambda options: True,
        rate=0.005,
        weight_decay=0.01,
    ),
    OptimizerEntry(
        "lion",
        "Lion",
        "timm.optim:Lion",
        optimizer_options.Lion,
        arguments=_with_betas,
        momentum_is="the first beta",
        rate=0.0003,
        weight_decay=0.1,
    ),
    OptimizerEntry(
        "lamb",
        "LAMB",
        "timm.optim:Lamb",
        optimizer_options.Lamb,
        arguments=_with_betas,
        momentum_is="the first beta",
        rate=0.01,
        weight_decay=0.01,
    ),
    OptimizerEntry(
        "adafactor", "Adafactor", "torch.optim:Adafactor", optimizer_options.Adafactor, rate=0.03
    ),
    OptimizerEntry(
        "rmsprop",
        "RMSprop",
        "torch.optim:RMSprop",
        optimizer_options.RmsProp,
        arguments=_with_momentum,
        momentum_is="the momentum",
        rate=0.0001,
    ),
)
DEFAULT_OPTIMIZER = "adamw"


def describe_momentum() -> str:
    """The help line of `train.momentum`."""
    titles: dict[str, list[str]] = {}
    for entry in OPTIMIZERS:
        if entry.momentum_is:
            titles.setdefault(entry.momentum_is, []).append(entry.title)
    meanings = [f"{meaning} ({', '.join(names)})" for meaning, names in titles.items()]
    return f"Sets {', or '.join(meanings)}."


def describe_default_decay() -> str:
    """The sentence that says what `train.weight_decay = "auto"` stands for."""
    defaults = [f"{e.weight_decay:g} for {e.title}" for e in OPTIMIZERS if e.weight_decay]
    return f"'auto' is {', '.join(defaults)}, and 0 for the other optimizers."

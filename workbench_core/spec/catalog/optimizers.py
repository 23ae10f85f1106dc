"""The optimizers that `train.optimizer` can name. To add one, add an entry to `OPTIMIZERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workbench_core.spec.catalog import optimizer_options
from workbench_core.spec.catalog.options import Options
from workbench_core.spec.catalog.registry import Entry, Registry

OptimizerArguments = dict[str, bool | float | str | tuple[float, ...]]
"""Keyword arguments for an optimizer's constructor. An exported script prints their `repr`."""


@dataclass(frozen=True, kw_only=True)
class OptimizerEntry(Entry):
    """One update rule. Its implementation is a subclass of `torch.optim.Optimizer`.

    The constructor is called with the parameter groups, `lr`, `weight_decay` and `arguments`.
    """

    arguments: Callable[[float, Any], OptimizerArguments]
    """Takes `train.momentum` and the options, and returns the constructor's other arguments."""
    momentum_is: str
    """What `train.momentum` means to this optimizer, as the manual says it."""
    weight_decay: float = 0.0
    """The value that `train.weight_decay = "auto"` stands for."""
    fused: bool = False
    """Whether the constructor takes `fused=True`."""
    fused_momentum_buffer: str | None = None
    """The key of a momentum buffer that the fused kernel needs for every parameter or for none."""
    takes_ends: bool = False
    """Whether the constructor takes `ends`: the weights of the embeddings and of the head."""

    @property
    def class_name(self) -> str:
        return self.implementation.rpartition(":")[2]

    @property
    def in_torch(self) -> bool:
        """Whether `torch.optim` has it. If not, an exported script needs a copy of the class."""
        return self.implementation.startswith("torch.optim:")


def _momentum(momentum: float, options: Options) -> OptimizerArguments:
    return {"momentum": momentum, **options.to_table()}


def _betas(momentum: float, options: Options) -> OptimizerArguments:
    others = options.to_table()
    return {"betas": (momentum, others.pop("beta2")), **others}


OPTIMIZERS = Registry(
    "optimizer",
    OptimizerEntry(
        "sgd",
        "SGD",
        "torch.optim:SGD",
        optimizer_options.Sgd,
        arguments=_momentum,
        momentum_is="the momentum",
        fused=True,
        fused_momentum_buffer="momentum_buffer",
    ),
    OptimizerEntry(
        "adam",
        "Adam",
        "torch.optim:Adam",
        optimizer_options.Adam,
        arguments=_betas,
        momentum_is="the first beta",
        fused=True,
    ),
    OptimizerEntry(
        "adamw",
        "AdamW",
        "torch.optim:AdamW",
        optimizer_options.Adam,
        arguments=_betas,
        momentum_is="the first beta",
        weight_decay=0.01,
        fused=True,
    ),
    OptimizerEntry(
        "muon",
        "Muon",
        "workbench_core.backend.optim.muon:Muon",
        optimizer_options.Muon,
        arguments=_momentum,
        momentum_is="the momentum",
        weight_decay=0.01,
        fused=True,
        takes_ends=True,
    ),
)
DEFAULT_OPTIMIZER = "adamw"


def describe_momentum() -> str:
    """The help line of `train.momentum`."""
    titles: dict[str, list[str]] = {}
    for entry in OPTIMIZERS:
        titles.setdefault(entry.momentum_is, []).append(entry.title)
    meanings = [f"{meaning} of {' and '.join(names)}" for meaning, names in titles.items()]
    return f"Sets {', or '.join(meanings)}."


def describe_default_decay() -> str:
    """The sentence that says what `train.weight_decay = "auto"` stands for."""
    defaults = [f"{e.weight_decay:g} for {e.title}" for e in OPTIMIZERS if e.weight_decay]
    return f"'auto' is {', '.join(defaults)}, and 0 for the other optimizers."

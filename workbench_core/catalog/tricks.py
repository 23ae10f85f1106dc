"""The training tricks. They are applied in the order listed here."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from workbench_core.catalog.options import Auto, Options, option
from workbench_core.catalog.registry import Entry, Registry
from workbench_core.locations import resource


@dataclass(frozen=True)
class Card:
    """What a user should know before switching a trick on."""

    does: str
    helps: str
    hurts: str
    trap: str


@dataclass(frozen=True, kw_only=True)
class TrickEntry(Entry):
    group: Literal["Speed", "Memory", "Optimisation", "Debugging"]
    branch: bool = True
    """Whether it may be switched part-way through a run."""
    conflicts: tuple[tuple[str, str], ...] = ()
    """Tricks that cannot be on beside this one, each with the reason."""

    @cached_property
    def card(self) -> Card:
        return Card(**tomllib.loads(resource("cards", f"{self.name}.toml").read_text("utf-8")))


class Amp(Options):
    dtype: Literal["bf16", "fp16"] | Auto = option(
        "auto",
        "fp16 brings a gradient scaler; 'auto' is bf16 unless the GPU lacks it.",
        label="Precision",
        branch=True,
    )


class Accumulation(Options):
    steps: int = option(
        4,
        "Micro-batches added up into each optimizer step.",
        label="Micro-batches",
        low=1,
        high=65_536,
        branch=True,
    )


class Compile(Options):
    mode: Literal["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"] = (
        option("default", "The mode passed to torch.compile.", branch=True)
    )


class Schedule(Options):
    kind: Literal["one_cycle"] = option(
        "one_cycle", "Rises from 1/25 of train.lr to train.lr, then falls to nearly 0.", branch=True
    )
    warmup: float = option(
        0.3, "Share of the run spent rising.", label="Warm-up", low=0, high=0.99, branch=True
    )


class Histograms(Options):
    every: int = option(
        50, "Steps between probes.", label="Every (steps)", low=1, high=10**9, branch=True
    )
    samples: int = option(
        32, "Samples of the batch that each probe looks at.", low=2, high=65_536, branch=True
    )


_IN = "workbench_core.tricks."

TRICKS = Registry(
    "trick",
    TrickEntry("channels_last", "Channels last", _IN + "channels_last:ChannelsLast", group="Speed"),
    TrickEntry(
        "fused_optimizer", "Fused optimizer", _IN + "fused_optimizer:FusedOptimizer", group="Speed"
    ),
    TrickEntry("amp", "Mixed precision (AMP)", _IN + "amp:Amp", Amp, group="Speed"),
    TrickEntry("compile", "Compile", _IN + "compile:Compile", Compile, group="Speed"),
    TrickEntry(
        "accumulation",
        "Gradient accumulation",
        _IN + "accumulation:Accumulation",
        Accumulation,
        group="Memory",
    ),
    TrickEntry(
        "schedule",
        "Learning-rate schedule",
        _IN + "schedule:Schedule",
        Schedule,
        group="Optimisation",
    ),
    TrickEntry(
        "histograms", "Histograms", _IN + "histograms:Histograms", Histograms, group="Debugging"
    ),
)

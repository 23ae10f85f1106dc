"""The options of each optimizer, which an experiment gives in `train.optimizer_options`."""

from typing import Any, Literal

from workbench_core.spec.catalog.options import Options, option


def _beta2(default: float, label: str = "Second beta") -> Any:
    return option(
        default,
        "How much of the running mean of squared gradients each step keeps.",
        label=label,
        low=0,
        high=0.999999,
    )


def _epsilon(default: float, label: str = "Epsilon") -> Any:
    return option(
        default,
        "A small number that keeps the update finite where gradients are close to 0.",
        label=label,
        low=1e-30,
        high=1,
    )


def _nesterov(default: bool) -> Any:
    return option(default, "Look one step ahead along the momentum, which damps overshooting.")


class Sgd(Options):
    nesterov: bool = _nesterov(False)


class Adam(Options):
    beta2: float = _beta2(0.999)
    eps: float = _epsilon(1e-8)


class Muon(Options):
    matrix_lr_factor: float = option(
        1.0,
        "The matrices' rate, as a multiple of train.lr. AdamW trains the rest at train.lr itself.",
        label="Matrix rate (x)",
        low=0,
        high=10_000,
    )
    scale: Literal["adamw", "original", "none"] = option(
        "adamw",
        "What a matrix's update is multiplied by. 'adamw' is 0.2 x sqrt(its longer side), so that "
        "AdamW's rates carry over. 'original' is sqrt(rows / columns), and at least 1.",
        label="Update scale",
    )
    nesterov: bool = _nesterov(True)
    ns_steps: int = option(
        5,
        "Newton-Schulz iterations that orthogonalise each update. Fewer are quicker and rougher.",
        label="Newton-Schulz steps",
        low=1,
        high=20,
    )
    fixed_norm: bool = option(
        False,
        "Before each update, rescale each matrix to the norm sqrt(rows), in place of weight decay. "
        "It suits layers that a norm follows, and would spoil pretrained weights.",
    )
    beta1: float = option(
        0.9,
        "How much of the running mean of gradients each of AdamW's steps keeps.",
        label="AdamW's first beta",
        low=0,
        high=0.9999,
    )
    beta2: float = _beta2(0.999, "AdamW's second beta")
    eps: float = _epsilon(1e-8, "AdamW's epsilon")


class RmsProp(Options):
    alpha: float = _beta2(0.99, "Smoothing")
    eps: float = _epsilon(1e-8)
    centered: bool = option(
        False, "Divide by the gradients' standard deviation, and not by their root mean square."
    )


class Adafactor(Options):
    beta2_decay: float = option(
        -0.8,
        "At step t, the running mean of squared gradients keeps 1 - t to this power.",
        label="Second beta's decay",
        low=-1,
        high=0,
    )
    d: float = option(
        1.0,
        "An update whose root mean square is above this is scaled down.",
        label="Clip updates at",
        low=1,
        high=1000,
    )


class Lion(Options):
    beta2: float = option(
        0.99,
        "How much of the running mean of gradients each step keeps.",
        label="Second beta",
        low=0,
        high=0.999999,
    )


class Lamb(Options):
    beta2: float = _beta2(0.999)
    eps: float = _epsilon(1e-6)
    max_grad_norm: float = option(
        1.0,
        "The gradients are first scaled down to this total norm, if theirs is larger.",
        label="Clip gradients at",
        low=1e-6,
        high=1e30,
    )
    trust_clip: bool = option(
        False, "Never scale a layer's update up, only down.", label="Clip trust ratio"
    )
    always_adapt: bool = option(
        False, "Also scale the updates of weights that have no weight decay."
    )


class ScheduleFree(Options):
    warmup_steps: int = option(
        50, "The rate rises from 0 over this many steps.", label="Warm-up steps", low=0, high=10**9
    )
    beta2: float = _beta2(0.999)
    eps: float = _epsilon(1e-8)

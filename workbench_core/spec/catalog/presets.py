"""Sets of tricks that go well together. Choosing one switches all others off."""

from pydantic import JsonValue

Preset = dict[str, JsonValue]
"""A `[tricks]` table: each trick that is on, with True or with its options."""

_USUAL: Preset = {
    "set_to_none": True,
    "fused_optimizer": True,
    "schedule": True,
    "histograms": True,
}
_FAST: Preset = _USUAL | {"channels_last": True, "inplace": True, "inference_mode": True}

PRESETS: dict[str, Preset] = {
    "No tricks": {},
    "Fast on a CPU": _FAST,
    "Fast on a GPU": _FAST | {"amp": True, "tf32": True, "cudnn_benchmark": True, "compile": True},
    "Low memory": _USUAL | {"checkpointing": True, "inplace": True, "memory_summary": True},
    "Against overfitting": _USUAL
    | {"label_smoothing": True, "mixup": True, "no_decay": True, "ema": True, "best_weights": True},
    "Fine-tuning": _USUAL | {"layer_rates": True, "no_decay": True, "best_weights": True},
    "Find the bug": {
        "anomaly": True,
        "gradient_hooks": True,
        "overfit_batch": True,
        "histograms": {"every": 10},
    },
    "Reproducible": _USUAL | {"seeds": True, "deterministic": True},
}

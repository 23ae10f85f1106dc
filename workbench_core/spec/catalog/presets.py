"""Sets of tricks that go well together. Choosing one switches all others off."""

from typing import Any

_USUAL = {"set_to_none": True, "fused_optimizer": True, "schedule": True, "histograms": True}
_QUICK = _USUAL | {"channels_last": True, "inplace": True, "inference_mode": True}

PRESETS: dict[str, dict[str, Any]] = {
    "No tricks": {},
    "Fast on a CPU": _QUICK,
    "Fast on a GPU": _QUICK | {"amp": True, "tf32": True, "cudnn_benchmark": True, "compile": True},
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

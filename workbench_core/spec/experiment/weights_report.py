"""What happened to each tensor when pretrained weights were loaded into a model."""

from dataclasses import dataclass

from workbench_core.spec.experiment.layer_names import list_names


@dataclass(frozen=True)
class WeightsReport:
    """The `state_dict` keys of a model and of its pretrained weights, sorted by outcome."""

    matched: list[str]
    """Loaded as they were."""
    adapted: list[str]
    """Loaded after a change to the data's number of channels or of patches."""
    misfit: list[str]
    """Not loaded, because the model's tensor has another shape."""
    unexpected: list[str]
    """In the pretrained weights, but not in the model."""
    missing: list[str]
    """In the model, but not in the pretrained weights."""

    def describe(self) -> str:
        outcomes = {
            "adapted to the data": self.adapted,
            "of another shape, and so not loaded": self.misfit,
            "unexpected": self.unexpected,
            "missing": self.missing,
        }
        parts = [f"Pretrained keys: {len(self.matched)} matched"]
        for outcome, keys in outcomes.items():
            if keys:
                parts.append(f"{len(keys)} {outcome} ({list_names(keys, 3)})")
        return "; ".join(parts) + "."

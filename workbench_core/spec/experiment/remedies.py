"""What to change when a run has run out of memory."""

from typing import Any, NamedTuple

from workbench_core.spec.catalog.trick_options import Accumulation
from workbench_core.spec.experiment.experiment import Experiment

OUT_OF_MEMORY = "out of memory"


class Remedy(NamedTuple):
    title: str
    values: dict[str, Any]


def is_out_of_memory(error: BaseException | str) -> bool:
    text = str(error).lower()
    return isinstance(error, MemoryError) or OUT_OF_MEMORY in text or "can't allocate" in text


def memory_remedies(experiment: Experiment, device: str) -> list[Remedy]:
    """Those not yet in use, the one that changes the result least coming first."""
    remedies, size = [], experiment.train.batch_size
    if "checkpointing" not in experiment.tricks:
        remedies.append(Remedy("Checkpoint activations", {"tricks.checkpointing": True}))
    if size >= 4:
        current = experiment.tricks.get("accumulation")
        steps = current.steps if isinstance(current, Accumulation) else 1
        values = {"train.batch_size": size // 2, "tricks.accumulation.steps": 2 * steps}
        remedies.append(Remedy("Halve the batch and accumulate", values))
    if "amp" not in experiment.tricks and device != "cpu":
        remedies.append(Remedy("Use mixed precision", {"tricks.amp": True}))
    return remedies


def describe_remedies(remedies: list[Remedy]) -> str:
    def settings(remedy: Remedy) -> str:
        return ", ".join(f"{key}={str(value).lower()}" for key, value in remedy.values.items())

    offers = [f"{remedy.title} ({settings(remedy)})." for remedy in remedies]
    return " ".join(
        [*offers, f"{'Or lower' if offers else 'Lower'} data.image_size, or shrink the model."]
    )

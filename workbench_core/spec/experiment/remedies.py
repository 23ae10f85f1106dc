"""Changes to an experiment that the window offers as a click, such as those that save memory."""

from typing import NamedTuple

from workbench_core.spec.catalog.trick_queries import memory_switches, trick_for
from workbench_core.spec.catalog.trick_traits import Trait
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment

OUT_OF_MEMORY = "out of memory"
DIVERGED = "training diverged"
"""Words in the error of a run whose loss or weights stopped being finite."""
_SMALLEST_BATCH_TO_HALVE = 4


class Remedy(NamedTuple):
    """A way out of a problem, and the dotted experiment keys that apply it."""

    title: str
    values: dict[str, bool | int | float | str]


class Advice(NamedTuple):
    """A warning, with its remedy if there is one."""

    message: str
    remedy: Remedy | None = None


def is_out_of_memory(error: BaseException | str) -> bool:
    text = str(error).lower()
    return isinstance(error, MemoryError) or OUT_OF_MEMORY in text or "can't allocate" in text


def memory_remedies(experiment: Experiment, device: str) -> list[Remedy]:
    """The remedies that are not in use yet. Those that change the result least come first."""
    exact, less_precise = [], []
    if device == "cuda" and experiment.data.on_device == "on":
        exact.append(Remedy("Keep the data off the GPU", {"data.on_device": "off"}))
    for entry in memory_switches():
        if entry.name in experiment.tricks:
            continue
        remedy = Remedy(entry.memory_remedy, {entry.key: True})
        if Trait.LOWERS_PRECISION not in entry.traits:
            exact.append(remedy)
        elif device != "cpu":
            less_precise.append(remedy)
    if experiment.train.batch_size < _SMALLEST_BATCH_TO_HALVE:
        return [*exact, *less_precise]
    halved: dict[str, bool | int | float | str] = {
        "train.batch_size": experiment.train.batch_size // 2,
        f"{trick_for(Trait.SPLITS_STEP).key}.steps": 2 * experiment.micro_batches,
    }
    return [*exact, Remedy("Halve the batch and accumulate", halved), *less_precise]


def describe_remedies(remedies: list[Remedy]) -> str:
    if not remedies:
        return "Lower data.image_size, or shrink the model."
    offers = " ".join(f"{remedy.title} ({describe_values(remedy.values)})." for remedy in remedies)
    return f"{offers} Or lower data.image_size, or shrink the model."

"""The built-in demonstrations that a lesson may name in place of a race."""

from dataclasses import dataclass

from workbench_core.spec.catalog.registry import Entry, Registry


@dataclass(frozen=True, kw_only=True)
class DemonstrationEntry(Entry):
    """A computation that shows one idea, without training a run."""

    measure: str
    """The name of the quantity that its results `a` and `b` measure."""
    takes_rate: bool = False
    """Whether a knob for `train.lr` can set its learning rate."""


DEMONSTRATIONS = Registry(
    "demonstration",
    DemonstrationEntry(
        "sgd_step",
        "One step of SGD, line by line: the loss before it (a) and after it (b)",
        "workbench_core.backend.demonstrations.sgd_step:demonstrate",
        measure="train/loss",
        takes_rate=True,
    ),
    DemonstrationEntry(
        "views",
        "Seven tensor operations: the time of their loops (a) and their own (b)",
        "workbench_core.backend.demonstrations.views:demonstrate",
        measure="seconds",
    ),
    DemonstrationEntry(
        "strides",
        "Views and copies of a small tensor x: the memory with x.reshape (a) and x.T.reshape (b)",
        "workbench_core.backend.demonstrations.strides:demonstrate",
        measure="memory",
    ),
)

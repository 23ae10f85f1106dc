"""What the races and verdicts train: a model, the size of its data, and its augmentation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

if TYPE_CHECKING:
    from workbench_core import Experiment

MEAN, STD = 0.5, 0.25
SHIFT_PIXELS = 4


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Training a classifier on RGB images that are flipped, moved and normalised."""

    title: str
    model: str
    """A value of `model.source`. In a race it must be one of torchvision's."""
    side: int
    classes: int
    batch_size: int
    steps_per_epoch: int
    move: Literal["shift", "resized_crop"]
    share: float = 0
    """A race's share of the report's time."""

    def scaled_down(self) -> Self:
        """A form that a CPU gets through in seconds."""
        return replace(self, side=32, classes=2, batch_size=4, steps_per_epoch=2)

    def write_data(self, file: Path) -> None:
        """Writes noise with a tenth as much for validation."""
        import numpy as np

        draws = np.random.default_rng(0)
        arrays = {}
        validation_steps = max(self.steps_per_epoch // 10, 1)
        for split, steps in (("train", self.steps_per_epoch), ("val", validation_steps)):
            count = steps * self.batch_size
            shape = (count, self.side, self.side, 3)
            arrays[f"x_{split}"] = draws.integers(0, 256, shape, np.uint8)
            arrays[f"y_{split}"] = np.arange(count) % self.classes
        np.savez(file, **arrays)

    def experiment(self, data: Path, device: str) -> "Experiment":
        """The workload as Trickbench trains it, with no tricks."""
        from workbench_core import Experiment

        move = {"op": "shift", "pixels": SHIFT_PIXELS} if self.move == "shift" else self.move
        augment = [move, "flip", {"op": "normalise", "mean": [MEAN], "std": [STD]}]
        return Experiment.from_table(
            {
                "data": {"source": str(data), "image_size": self.side, "augment": augment},
                "model": {"source": self.model},
                "train": {"device": device, "batch_size": self.batch_size},
            }
        )

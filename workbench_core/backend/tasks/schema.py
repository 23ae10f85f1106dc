"""All that a model must know of its data. A run records it, so predicting needs no data."""

from dataclasses import dataclass
from typing import Any, Self

from torch import Tensor

from workbench_core.backend.data.preprocessing import Preprocessing


@dataclass(frozen=True)
class Schema:
    shape: tuple[int, ...]
    classes: list[str]
    scaling: dict[str, list[float]] | None
    """The `mean` and `std` that inputs are normalised by."""
    details: dict[str, Any]

    @classmethod
    def of(cls, preprocessing: Preprocessing) -> Self:
        dataset, scaling = preprocessing.dataset, preprocessing.scaling
        listed = {k: v.tolist() for k, v in scaling._asdict().items()} if scaling else None
        return cls(dataset.shape, dataset.classes, listed, dataset.details)

    @classmethod
    def from_plan(cls, plan: dict[str, Any]) -> Self:
        return cls(
            tuple(plan["input_shape"]), plan["classes"], plan["scaling"], plan.get("details", {})
        )

    def to_plan(self) -> dict[str, Any]:
        plan = {"input_shape": self.shape, "classes": self.classes, "scaling": self.scaling}
        return plan | ({"details": self.details} if self.details else {})

    def unscaled(self, images: Tensor) -> Tensor:
        """From the model's inputs back to pixels in 0 to 1."""
        images = images.float()
        if self.scaling is None:
            return images
        mean, std = (images.new_tensor(self.scaling[k]).view(-1, 1, 1) for k in ("mean", "std"))
        return images * std + mean

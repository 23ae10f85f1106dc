"""The results of `explain` and `feature_importance`."""

from typing import TYPE_CHECKING

import numpy as np

from workbench_core.api.results import notebook
from workbench_core.api.results.base import Result, Table
from workbench_core.spec.protocol import explaining
from workbench_core.spec.protocol.origins import Region
from workbench_core.studies.explaining import wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class HeatMap(Result):
    """Where a run's model looked in one image."""

    def __init__(self, found: explaining.HeatMap) -> None:
        assert found.picture is not None
        self._found = found
        self.heat: np.ndarray = found.heat.to_array().copy()
        """A value for each pixel of the model's input."""
        self.unit: str = found.unit
        """That of `heat`. It is empty for Grad-CAM, whose values run from 0 to 1."""
        self.image: np.ndarray = found.picture.original.image.to_array().copy()
        """The image before it was resized, as height x width x channels."""
        self.frame: Region = found.picture.original.frame
        """Where `heat` lies on `image`, in shares of the image's width and height."""
        self.method: str = found.method
        self.target: str = found.target
        self.targets: list[str] = found.targets
        self.probability: float | None = found.probability
        self.prediction: str = found.prediction
        self.labelled: list[str] = found.labelled
        self.layer: str | None = found.layer.name if found.layer else None
        self.layers: list[str] = [layer.name for layer in found.layers]
        """The layers that Grad-CAM can use."""
        self.device: str = found.device
        self.notes: list[str] = found.notes

    def to_json(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return wording.heat_map_json(self._found)

    def table(self) -> Table:
        return wording.heat_map_table(self._found)

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import heat_map_figure

        return heat_map_figure(self._found)

    def _sentences(self) -> list[str]:
        return wording.heat_map_sentences(self._found)

    def _repr_html_(self) -> str:
        first, *rest = self._sentences()
        picture = notebook.picture(self._draw(), "The image and its heat map")
        return notebook.block(notebook.headline(first), picture, notebook.paragraphs(rest))


class FeatureImportance(Result):
    """The permutation importance of each column of a table."""

    def __init__(self, found: explaining.Importances) -> None:
        self._found = found
        self.columns: list[explaining.ColumnImportance] = found.columns
        """Each has `name`, `mean`, `std` and `each`. The most important comes first."""
        self.importance: dict[str, float] = {each.name: each.mean for each in found.columns}
        self.metric: str = found.metric
        self.baseline: float = found.baseline
        """The score with nothing shuffled."""
        self.split: str = found.split
        self.samples: int = found.samples
        self.repeats: int = found.repeats
        self.device: str = found.device
        self.notes: list[str] = found.notes

    def to_json(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return self._found.model_dump()

    def table(self) -> Table:
        return wording.importance_table(self._found)

    def _draw(self) -> "Figure":
        from workbench_core.studies.figures import importance_figure

        return importance_figure(self._found)

    def _sentences(self) -> list[str]:
        return [wording.describe_importances(self._found), *self.notes, wording.IMPORTANCE_CAUTION]

    def _repr_html_(self) -> str:
        first, *rest = self._sentences()
        picture = notebook.picture(self._draw(), "The importance of each column")
        return notebook.block(notebook.headline(first), picture, notebook.paragraphs(rest))

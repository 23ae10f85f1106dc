"""The request for predictions as arrays. They pass through a temporary folder, being large."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import Model, Request
from workbench_core.spec.protocol.data import SampleProblem
from workbench_core.spec.protocol.inference import DirectInputs, PreviewedPrediction


class PredictedArrays(Model):
    """Describes the arrays that the service has written."""

    count: int
    """The number of samples."""
    columns: list[str]
    image_columns: list[str]
    """Those of `columns` that hold an image in each row."""
    classes: list[str]
    previews: list[PreviewedPrediction]
    """The first few samples, if they have pictures."""
    problems: list[SampleProblem]
    warnings: list[str]


@dataclass(frozen=True)
class PredictArraysRequest(Request[PredictedArrays]):
    """Asks for predictions for `inputs` and `direct`, or else for what is in `samples_file`."""

    run: Path
    inputs: list[Path]
    folder: Path
    """A temporary folder that only the caller's user can write to."""
    are_collated: bool = False
    """Whether each sample is a batch of one, which the user's collate function has made."""
    device: str = "auto"
    direct: DirectInputs | None = None

    @property
    def samples_file(self) -> Path:
        """The samples that the caller had in memory, pickled one after another."""
        return self.folder / "samples.pickle"

    @property
    def arrays_file(self) -> Path:
        """It gets `sample`, any `probabilities`, and each column under its number.

        A column of images has an array for each row, named as in `2/0`.
        """
        return self.folder / "arrays.npz"

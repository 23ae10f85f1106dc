"""Where a picture comes from, so that it can be read again at its own resolution and explained."""

from pathlib import Path

from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.images import EncodedImage

BATCH_SAMPLES = "batch_samples"
"""The table of a run that says which sample each row of `images/batch` shows."""


class RunSample(Model):
    """One sample of the data that a run was trained on."""

    run: Path
    index: int
    """Its index in the whole of the run's data, not in its split."""


class ImageFile(Model):
    """An image file, and the run whose model is asked about it, if there is one."""

    path: Path
    run: Path | None = None


Origin = RunSample | ImageFile


class Region(Model):
    """A rectangle on an image. Its edges are shares of the image's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def leaves_some_out(self) -> bool:
        """Whether a part of the image lies outside it."""
        return self.left > 0 or self.top > 0 or self.right < 1 or self.bottom < 1


class Original(Model):
    """An image before it was resized for a model."""

    image: EncodedImage
    """It is reduced only if it is very large."""
    size: tuple[int, int]
    """Its own height and width."""
    frame: Region
    """Where the model's input lies: inside the image if that is cropped, beyond it if padded."""

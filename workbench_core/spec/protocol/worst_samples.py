"""The samples that a model did worst on, with the truth beside its prediction."""

from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.samples import Box, EncodedMask


class WorstSample(Model):
    """One such sample, in words. A classifier has a `Mistake` instead."""

    path: str
    score: float
    """What the samples were ranked by."""
    input: str
    """A sentence, or the first cells of a row. It is empty for an image."""
    truth: str
    prediction: str


class ImageMarks(Model):
    """The true or the predicted mask and boxes of an image."""

    mask: EncodedMask | None
    """At the size of the image that it comes with."""
    boxes: list[Box]
    """In the pixels of that image."""
    confidences: list[float]
    """The model's confidence in each box, if it predicted them."""


class SamplePictures(Model):
    """What can be drawn of one of the worst samples."""

    sample: int | None
    """Its index in the run's data, or None if the model made the image."""
    image: EncodedImage | None
    """None for a kind of input that cannot be pictured."""
    output: EncodedImage | None = None
    """An image that the model made from it, such as a reconstruction."""
    truth: ImageMarks | None = None
    prediction: ImageMarks | None = None

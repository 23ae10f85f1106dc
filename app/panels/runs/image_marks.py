"""Turns the masks and boxes that the service sends into those that a picture can carry."""

from app.widgets.picture import Marks
from workbench_core.spec.protocol.images import EncodedImage
from workbench_core.spec.protocol.worst_samples import ImageMarks


def to_marks(title: str, marks: ImageMarks, classes: list[str], image: EncodedImage) -> Marks:
    """`image` is the one that the marks came with. Predicted boxes get dashed outlines."""
    return Marks(
        title,
        classes,
        mask=None if marks.mask is None else marks.mask.to_array(),
        boxes=marks.boxes,
        scores=marks.confidences,
        size=(image.shape[0], image.shape[1]),
        dashed=bool(marks.confidences),
    )

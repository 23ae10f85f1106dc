"""Answers the request for previews of a text file's encodings."""

from workbench_core.backend.data.formats.encodings import preview_encodings
from workbench_core.backend.service.registry import handles
from workbench_core.errors import InputError
from workbench_core.spec.protocol.base import Progress
from workbench_core.spec.protocol.encodings import EncodingPreviews, PreviewEncodings


@handles(PreviewEncodings)
def show_encodings(request: PreviewEncodings, progress: Progress) -> EncodingPreviews:
    try:
        return preview_encodings(request.experiment.data.sources)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None

"""How a text file reads in each of the usual encodings, for the user to choose one."""

from dataclasses import dataclass

from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class EncodingPreview(Model):
    """A file's first lines that are not ASCII, in one encoding."""

    encoding: str
    """The value for `data.encoding`."""
    label: str
    """Such as "Western European (Windows)"."""
    lines: list[str]


class EncodingPreviews(Model):
    """The encodings in which the file at `path` can be read. Both are empty if there is none."""

    path: str
    previews: list[EncodingPreview]


@dataclass(frozen=True)
class PreviewEncodings(Request[EncodingPreviews]):
    """Asks for previews of the first text file of the experiment's data that is not UTF-8."""

    experiment: ExperimentField

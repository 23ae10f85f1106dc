"""What a laptop and a host say to each other, and how it is framed on ssh's pipes.

The laptop sends one call at a time. The host answers with any number of `Working` packets, and
then with the call's reply or `Refused`. A call may be repeated after a cut without doing harm.
"""

import json
import os
import struct
from typing import IO, Annotated, Literal, NamedTuple

from pydantic import Field, StringConstraints

from workbench_core.client.machine_checks import Check
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.spec.experiment.records import Status
from workbench_core.spec.protocol.messages import Failure, Message, ServiceJob
from workbench_core.version import __version__

GREETING = b"Trickbench serves version "
"""Starts the host's first line. What comes before it was printed by a login script."""
PROTOCOL = 1
VERSION = f"{__version__} (protocol {PROTOCOL})"
"""Ends that line. Both machines must have the same."""
CHUNK_BYTES = 4 * 2**20
"""The most of a file that one packet carries."""
_FRAME = struct.Struct("<QQ")
"""Starts each packet: the size of its JSON, and the size of its `data`."""

Key = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16,64}$")]
"""Names a job or a copy of some files, and becomes the name of a folder."""


class Packet(Message):
    """A call or a reply."""

    data: bytes = Field(default=b"", exclude=True, repr=False)
    """Bytes that travel as they are, after the JSON."""


class Done(Packet):
    """The reply to a call that has no result."""


class Working(Packet):
    """Says how far the host has come with a call."""

    progress: tuple[str, int, int]


class Refused(Packet):
    """The reply to a call that ended in an error."""

    failure: Failure


# The machine.


class Locate(Packet):
    """Asks for `Folders`."""


class Folders(Packet):
    """The user's home on the host, and the folder that holds the jobs."""

    home: str
    jobs: str


class Examine(Packet):
    """Runs the doctor, and asks for its `Checks`."""


class Checks(Packet):
    checks: list[Check]


class Ask(Packet):
    """Carries a request to the host's service, and asks for its `Answer`."""

    job: ServiceJob


class Answer(Packet):
    answer: object


# Files.


class Folder(Message):
    """A folder on the host: a copy of data or weights, or where a job's run is written."""

    kind: Literal["copy", "job"]
    key: Key


class Entry(NamedTuple):
    """A file of the laptop's."""

    name: str
    """Its path inside the folder on the host, with slashes."""
    size: int
    modified_ns: int
    changed_ns: int
    """Unlike the time of modification, no program can set this one back."""


class Offer(Packet):
    """Lists what a folder should hold, and asks for the host's `Holdings`."""

    folder: Folder
    files: list[Entry]
    subfolders: list[str]


class Holdings(Packet):
    """How much of an `Offer` the host has."""

    path: str
    sizes: list[int]
    """How many bytes of each file have arrived."""
    sealed: bool


class Put(Packet):
    """Carries pieces of files, one after the other in `data`."""

    folder: Folder
    pieces: list[tuple[str, int, int]]
    """The name of the file, the offset in it, and the length of each."""


class Seal(Packet):
    """Marks an offered folder as whole and checked."""

    folder: Folder


class PutCode(Packet):
    """Carries the text of Python files by their paths on the laptop, and asks for `CodePlaces`."""

    texts: dict[str, str]


class CodePlaces(Packet):
    """Where the host has put each file, and the path under which a resumed run records it."""

    copies: dict[str, str]
    originals: dict[str, str]


# Jobs.


class Start(Packet):
    """Starts a job that outlives the connection. The fields are those of a `RunJob`."""

    job: Key
    name: str
    """The name of the run file, in the job's folder."""
    experiment: str | None
    single_step: bool
    device: str | None
    trusted: list[str]
    code: CodeChoice | None


class JobState(Message):
    """How far a job has come."""

    progress: tuple[str, int, int] = ("Starting", 0, 0)
    started: bool = False
    """Whether the run file exists, and this job has written it."""
    status: Status | None = None
    failure: Failure | None = None


class Follow(Packet):
    """Passes commands to a job, and asks for the `News` from a position in its journal on."""

    job: Key
    session: str | None
    """None asks for the run from its beginning."""
    offset: int
    commands: list[tuple[Key, str]]
    """Each has a key of its own, so that the host can tell one that is sent again."""
    stop: bool


class News(Packet):
    """A job's new records, in `data` as a journal holds them, and the position after them."""

    state: JobState | None
    """None if the host has no such job."""
    over: bool
    """Whether nothing writes the run any more."""
    session: str | None = None
    offset: int = 0


class ListResults(Packet):
    """Asks for the `Results` of a job that is over."""

    job: Key


class Results(Packet):
    files: list[tuple[str, int, str]]
    """The name, the size and the SHA-256 of each."""


class Get(Packet):
    """Asks for a piece of one of a job's results, which comes as the `data` of `Done`."""

    job: Key
    name: str
    offset: int


class Remove(Packet):
    """Deletes a job that is over, with all of its files."""

    job: Key


_KINDS = {kind.__name__: kind for kind in Packet.__subclasses__()}


def write_packet(stream: IO[bytes], packet: Packet) -> None:
    head = json.dumps([type(packet).__name__, packet.model_dump()], default=os.fspath).encode()
    stream.write(_FRAME.pack(len(head), len(packet.data)) + head)
    stream.write(packet.data)
    stream.flush()


def read_packet(stream: IO[bytes]) -> Packet:
    """Raises `EOFError` if the stream ends first, and `ValueError` if it holds no packet."""
    head_size, data_size = _FRAME.unpack(_read_exactly(stream, _FRAME.size))
    if max(head_size, data_size) >= 2**40:  # Any printed text reads as such a size.
        raise ValueError("something else was written among the packets")
    match json.loads(_read_exactly(stream, head_size)):
        case [str(kind), dict(fields)] if kind in _KINDS:
            return _KINDS[kind].model_validate(fields | {"data": _read_exactly(stream, data_size)})
    raise ValueError("the packet is of no known kind")


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data

"""Reads the pictures of a lesson. This is the only place where a lesson's text opens a file."""

import re
import stat
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from workbench_core.errors import InputError
from workbench_core.lessons.text.rasters import clean_raster
from workbench_core.lessons.text.svg import clean_svg

FOLDER = "pictures"
SUFFIXES = (".png", ".jpg", ".jpeg", ".svg")
MOST_BYTES = 16 * 2**20
_NOT_IN_A_NAME = re.compile(r"[\\:\x00-\x1f]")


@dataclass(frozen=True)
class LessonPicture:
    """A picture that has been checked and written afresh, so that it refers to nothing else."""

    kind: Literal["png", "jpeg", "svg"]
    data: bytes
    width: float
    height: float

    @property
    def takes_text_colour(self) -> bool:
        """Whether it is drawn in `currentColor`. Any other picture needs white behind it."""
        return self.kind == "svg" and b"currentColor" in self.data

    def coloured(self, text_colour: str) -> bytes:
        if self.takes_text_colour:
            return self.data.replace(b"currentColor", text_colour.encode())
        return self.data


def picture_path(folder: Path | None, name: str) -> Path:
    """The file that a text means by `name`. Raises `InputError` unless it is the lesson's own."""
    parts = name.removeprefix("./").split("/")
    # The name is judged before the disk is asked: on Windows, a look at \\host\x is a connection.
    has_odd_part = any(not part.strip(". ") for part in parts)
    if len(parts) < 2 or parts[0] != FOLDER or has_odd_part or _NOT_IN_A_NAME.search(name):
        raise InputError(
            f"A lesson shows only its own pictures. Put the file in the folder '{FOLDER}' beside "
            f"the lesson, and name it like {FOLDER}/network.png."
        )
    if not name.lower().endswith(SUFFIXES):
        raise InputError("It is not a PNG, JPEG or SVG file. Save it as one of those.")
    missing = InputError(f"It is not in the lesson's folder '{FOLDER}'. Put it there.")
    if folder is None:
        raise missing
    path = folder
    try:
        for part in parts:
            path = path / part
            status = path.lstat()
            is_junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003
            if stat.S_ISLNK(status.st_mode) or is_junction:
                raise InputError("It is reached through a link. Put a copy in the link's place.")
    except (OSError, UnicodeError):
        raise missing from None
    if not stat.S_ISREG(status.st_mode):
        raise missing
    return path


def read_picture(path: Path) -> LessonPicture:
    """Raises `InputError` with the reason if a lesson cannot show this file."""
    try:
        status = path.stat()
        if status.st_size > MOST_BYTES:
            raise InputError(f"It is over {MOST_BYTES >> 20} MiB. Save a smaller copy.")
        outcome = _picture_or_reason(path, (status.st_mtime_ns, status.st_size, status.st_ino))
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None
    if isinstance(outcome, str):
        raise InputError(outcome)
    return outcome


@lru_cache(maxsize=32)
def _picture_or_reason(path: Path, version: tuple[int, ...]) -> LessonPicture | str:
    """`version` makes the cache forget a file that has changed."""
    data = path.read_bytes()
    try:
        if path.suffix.lower() == ".svg":
            return LessonPicture("svg", *clean_svg(data))
        return LessonPicture(*clean_raster(data))
    except InputError as error:
        return str(error)

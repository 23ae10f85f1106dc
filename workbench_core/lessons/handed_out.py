"""The student's own copies of the lessons that were handed out, as the start page lists them.

Each has a folder with the lesson and a short description, so that listing them parses no lesson.
`keeping.py` adds to them.
"""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.locations import user_folder

_ABOUT = "about.json"
COPY_NAME = "copy.lesson"


@dataclass(frozen=True)
class About:
    """What is known of a copy without opening it."""

    title: str
    summary: str
    questions: list[str]
    """Those that the teacher wrote."""
    identity: str
    file_name: str
    """The name of the file that was handed out."""
    digest: str
    """Of that file."""
    modified: float
    """When that file was last written, in seconds since 1970."""
    added: float

    def write(self, folder: Path) -> None:
        (folder / _ABOUT).write_text(json.dumps(asdict(self)), "utf-8")


@dataclass(frozen=True)
class HandedOut:
    """One copy."""

    path: Path
    about: About

    def remove(self) -> None:
        try:
            shutil.rmtree(self.path.parent)
        except FileNotFoundError:
            pass  # Another window has removed it.
        except OSError as error:
            raise InputError(f"Cannot remove {self.path.parent}: {error.strerror}.") from None


def copies_folder() -> Path:
    return user_folder("runs") / "handed-out"


def handed_out_lessons() -> list[HandedOut]:
    """The copies, the latest first. A damaged one is left out until its lesson is opened again."""
    found = []
    for path in copies_folder().glob(f"[!.]*/{COPY_NAME}"):
        try:
            about = About(**json.loads(path.with_name(_ABOUT).read_text("utf-8")))
        except (OSError, ValueError, TypeError):
            continue
        found.append(HandedOut(path, about))
    return sorted(found, key=lambda each: each.about.added, reverse=True)

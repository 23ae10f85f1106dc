"""Datasets that are generated on first use, in the same formats that users' own data has."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workbench_core.backend.data.generated import (
    planes,
    reviews,
    scenes,
    shifted_garments,
    signals,
    stories,
    tables,
    tagged_scenes,
)
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment.data_options import PLANE_OPTIONS, DataOptions
from workbench_core.spec.protocol.base import Progress

_EDITION = 1
"""Runs resume on this data. If a dataset must change, raise this and keep the old code too."""
_WRITERS: dict[str, tuple[Callable[[Path], None], str]] = {
    "friedman": (tables.write_friedman, "friedman.csv"),
    "toy-spanish": (tables.write_spanish, "pairs.tsv"),
    "toy-reviews": (reviews.write_reviews, "reviews.csv"),
    "toy-stories": (stories.write_stories, "stories.txt"),
    "fashion-scenes": (scenes.write_scenes, ""),
    "fashion-tags": (tagged_scenes.write_tagged_scenes, "tags.csv"),
    "fashion-jpegs": (scenes.write_jpegs, ""),
    "fashion-six": (shifted_garments.write_six, "garments"),
    "fashion-four": (shifted_garments.write_four, "garments"),
    "mnist1d": (signals.write_mnist1d, "mnist1d.npz"),
}
"""Each dataset's writer, and the name of its file, which is "" if it is a whole folder."""


def generated(name: str, progress: Progress) -> Path:
    """The path of that dataset in the cache. It is written first if it is not there."""
    write, inside = _WRITERS[name]
    return _cached(name, write, inside, progress)


def generated_points(name: str, options: DataOptions, progress: Progress) -> Path:
    """Like `generated`, for one of the playground's sources, which depend on the options."""
    settings = "-".join(str(getattr(options, option)) for option in PLANE_OPTIONS)
    write = partial(planes.write_points, name, options)
    return _cached(f"{name}-{settings}", write, f"{name}.csv", progress)


def _cached(name: str, write: Callable[[Path], None], inside: str, progress: Progress) -> Path:
    folder = user_folder("cache") / "generated" / f"{name}-{_EDITION}"
    if not (folder / inside).exists():
        progress(f"Generating {name}", 0, 0)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            _write_atomically(folder, write, inside)
        except OSError as error:
            raise InputError(
                f"Cannot write {name} to {folder.parent}: {error.strerror}. Free some space, or "
                "set TRICKBENCH_HOME to a folder that can be written."
            ) from None
    return folder / inside


def _write_atomically(folder: Path, write: Callable[[Path], None], inside: str) -> None:
    temporary = Path(tempfile.mkdtemp(prefix=".tmp-", dir=folder.parent))
    try:
        write(temporary / inside)
        temporary.replace(folder)
    except OSError:
        if not (folder / inside).exists():  # If it does, another process was quicker.
            raise
    finally:
        shutil.rmtree(temporary, ignore_errors=True)

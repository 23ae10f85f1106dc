"""Counts the answers that a class has handed in."""

import os
from pathlib import Path

from workbench_core.api.results.tally import Tally
from workbench_core.lessons.tally.counts import tally_folder


def tally(folder: str | os.PathLike[str], *, hide_names: bool = False) -> Tally:
    """Reads every answers file in the folder and its subfolders, as `trickbench tally` does."""
    return Tally(tally_folder(Path(folder).expanduser()), hide_names)

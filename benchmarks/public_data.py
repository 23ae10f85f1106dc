"""Trains templates on public data as it comes: python public_data.py FOLDER [PART...].

FOLDER holds clones of the repositories that docs/benchmarks.md names. A part is a function in
`PARTS`, which takes FOLDER and a scratch folder for its runs, and prints its figures.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from public_boxes import boxes
from public_masks import masks
from public_tables import tables

PARTS: dict[str, Callable[[Path, Path], None]] = {
    "tables": tables,
    "masks": masks,
    "boxes": boxes,
}


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        sys.exit(f"Usage: python public_data.py FOLDER [{' | '.join(PARTS)}]...")
    for name in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(sys.argv[1]), Path(scratch))


if __name__ == "__main__":
    main()

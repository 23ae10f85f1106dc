"""Edits a list of corrections, and leaves the rows that the user has written as they are."""

from collections.abc import Collection, Sequence
from pathlib import Path

from workbench_core.spec.experiment.corrections import (
    COLUMNS,
    Correction,
    composed,
    read_corrections,
)
from workbench_core.store.tables import save_table


def replace_corrections(
    path: Path, samples: Collection[str], rows: Sequence[Correction]
) -> list[Correction]:
    """Puts `rows` in place of those about `samples`, and returns the rows that were removed.

    A file that is no list of corrections is refused, so the user's data is never overwritten.
    """
    present = read_corrections(path) if path.exists() else []
    names = set(map(composed, samples))
    removed = [row for row in present if composed(row.sample) in names]
    kept = [row for row in present if composed(row.sample) not in names]
    table = [COLUMNS, *(row.cells() for row in (*kept, *rows))]
    save_table(path.resolve(), table, replace=True, latex=False)
    return removed

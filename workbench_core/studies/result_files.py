"""The kinds of file that a result can be saved as: figures and tables."""

from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.store import tables
from workbench_core.store.outputs import refuse_existing

_ENDINGS = (".svg", ".pdf", ".png", *tables.KINDS)


def check_result_file(path: Path) -> None:
    """Refuses a file that exists, or whose ending names neither a figure nor a table."""
    refuse_existing(path)
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(
            f"Cannot tell what kind of file {path} should be. End its name in one of: "
            f"{', '.join(_ENDINGS)}."
        )

"""Turns a figure into a file."""

import io
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from workbench_core.store.outputs import creating


def figure_bytes(figure: Figure, kind: str, dpi: int = 200) -> bytes:
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):  # Keeps text editable.
        figure.savefig(buffer, format=kind, dpi=dpi)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path, replace: bool = False) -> None:
    """Pass `replace` only if the user has agreed to overwrite `path`."""
    with creating(path, replace) as temporary:
        temporary.write_bytes(figure_bytes(figure, path.suffix[1:].lower(), dpi=300))

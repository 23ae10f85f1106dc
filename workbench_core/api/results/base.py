"""What every result can do: describe itself, draw itself, and be saved."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from workbench_core.api.results import notebook
from workbench_core.store import tables
from workbench_core.studies.result_files import check_result_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Table = Sequence[Sequence[object]]
"""A header, and then the rows."""


class Result(ABC):
    """A result of the Python API. matplotlib is imported only once a figure is wanted."""

    def figure(self) -> "Figure":
        """A new matplotlib figure of the result. pyplot knows nothing of it."""
        return notebook.drawable(self._draw())

    @abstractmethod
    def table(self) -> Table:
        """The result's figures: a header, and then the rows."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes the figure (.svg, .pdf, .png) or the table (.csv, .tex) to a new file."""
        out = Path(path).expanduser()
        check_result_file(out)
        if out.suffix.lower() in tables.KINDS:
            self._save_table(out)
        else:
            from workbench_core.studies.figures import save_figure

            save_figure(self._draw(), out)
        return out

    def _save_table(self, path: Path) -> None:
        tables.save_table(path, self.table())

    @abstractmethod
    def _draw(self) -> "Figure":
        """Raises `InputError` if this result has no figure."""

    @abstractmethod
    def _sentences(self) -> list[str]:
        """The answer, and then whatever qualifies it."""

    @abstractmethod
    def _repr_html_(self) -> str:
        """What Jupyter shows."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._sentences()[0]}>"

    def __str__(self) -> str:
        return "\n".join(self._sentences())

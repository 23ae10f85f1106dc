"""What every result can do: describe itself, draw itself, and be saved."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from workbench_core.api.results import notebook
from workbench_core.errors import InputError
from workbench_core.store import tables
from workbench_core.studies.figure_options import FigureKeywords, figure_options
from workbench_core.studies.result_files import check_result_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Table = Sequence[Sequence[object]]
"""A header, and then the rows."""


def save_result(
    path: str | os.PathLike[str],
    draw: Callable[[], "Figure"],
    save_table: Callable[[Path], None],
    options: FigureKeywords,
) -> Path:
    """Saves a figure or a table, as the file's ending says."""
    out = Path(path).expanduser()
    check_result_file(out)
    if out.suffix.lower() not in tables.KINDS:
        from workbench_core.studies.figures import save_figure

        for warning in save_figure(draw(), out, options=figure_options(**options)):
            warnings.warn(warning, stacklevel=3)
    elif options:
        raise InputError(f"'{next(iter(options))}' is for a figure, and {out.name} is a table.")
    else:
        save_table(out)
    return out


class Result(ABC):
    """A result of the Python API. matplotlib is imported only once a figure is wanted."""

    def figure(self) -> "Figure":
        """A new matplotlib figure of the result. pyplot knows nothing of it."""
        return notebook.drawable(self._draw())

    @abstractmethod
    def table(self) -> Table:
        """The result's figures: a header, and then the rows."""

    def save(self, path: str | os.PathLike[str], **options: Unpack[FigureKeywords]) -> Path:
        """Writes the figure (.svg, .pdf, .png) or the table (.csv, .tex) to a new file.

        A figure takes options such as `size="12x8cm"`, `title`, `x_label` and `y_label`.
        """
        return save_result(path, self._draw, self._save_table, options)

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

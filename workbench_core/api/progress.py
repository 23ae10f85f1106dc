"""Shows a call's progress: in its notebook cell, or else on standard error."""

import time
from typing import Self

from rich.console import Console

from workbench_core.api.results import notebook
from workbench_core.client.progress import ProgressDisplay

_REDRAW_SECONDS = 0.2


def progress_display(wanted: bool) -> ProgressDisplay:
    """A display for a `with` block. If it is not `wanted`, it shows nothing."""
    if wanted and Console().is_jupyter:
        return _NotebookDisplay()
    return ProgressDisplay(quiet=not wanted, takes_prints=False)


class _NotebookDisplay(ProgressDisplay):
    """Updates one output of the cell. Rich's and tqdm's bars would both need ipywidgets."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        super().__init__(quiet=True)
        self._output = DisplayHandle()
        self._drawn_at = 0.0
        self._drawn_total = 0

    def __enter__(self) -> Self:
        self._output.display(_bar("Starting", 0, 0), raw=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._output.update({"text/plain": "", "text/html": ""}, raw=True)

    def _show(self, doing: str, done: int, total: int, figures: str) -> None:
        now = time.monotonic()
        if now - self._drawn_at >= _REDRAW_SECONDS or total != self._drawn_total or not done:
            self._drawn_at = now
            self._drawn_total = total
            self._output.update(_bar(f"{doing}  {figures}".rstrip(), done, total), raw=True)

    def say(self, line: str) -> None:
        from IPython.display import display

        display({"text/plain": line, "text/html": notebook.block(notebook.as_html(line))}, raw=True)


def _bar(text: str, done: int, total: int) -> dict[str, str]:
    """The bar by its MIME type. With no total, it moves to and fro."""
    amounts = f' value="{done}" max="{total}"' if total else ""
    html = notebook.block(f"<progress{amounts}></progress> {notebook.as_html(text)}")
    return {"text/plain": text, "text/html": html}

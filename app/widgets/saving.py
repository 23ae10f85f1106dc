"""Offers to save any plot as SVG, PDF or PNG, and any table as CSV or LaTeX.

matplotlib draws every saved figure. What that needs is imported only once the user asks for it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMessageBox, QWidget

from app.widgets.file_choice import choose_file
from workbench_core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from app.widgets.figures.dialog import FigureDialog, MakeFigure
    from workbench_core.studies.plot_snapshot import DrawingSnapshot, PlotSnapshot

TABLES = "CSV (*.csv);;LaTeX (*.tex)"
SAVE_ACTION = "saves"
"""The name of the action by which a widget saves itself."""


def offer_saving(
    widget: QWidget, kinds: str = TABLES, save: Callable[[Path], None] | None = None
) -> None:
    """Add a Save action to the widget's context menu, where the File menu also finds it.

    By default it saves what the widget shows, as a figure. A table gives `TABLES` and `save`.
    """
    if save is None:
        offer_figure(widget, partial(figure_of_widget, widget))
    else:
        choose = partial(choose_and_save, widget, kinds, save)
        _add_action(widget, "Save as CSV or LaTeX…", choose)


def offer_figure(widget: QWidget, prepare: Callable[[], "MakeFigure | None"]) -> None:
    """For a widget with a figure of its own. `prepare` gives None while the widget is empty."""

    def ask() -> None:
        if make := prepare():
            ask_to_save_figure(widget, widget.accessibleName(), make)

    _add_action(widget, "Save as SVG, PDF or PNG…", ask)


def _add_action(widget: QWidget, text: str, callback: Callable[[], None]) -> None:
    action = QAction(text, widget)
    action.setObjectName(SAVE_ACTION)
    action.triggered.connect(lambda: callback())  # Without Qt's `checked` argument.
    widget.addAction(action)
    widget.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)


def ask_to_save_figure(parent: QWidget, name: str, make: "MakeFigure") -> "FigureDialog":
    """Open the dialog for the figure's size, title and labels."""
    from app.widgets.figures.dialog import FigureDialog

    dialog = FigureDialog(parent, name, make)
    dialog.open()
    return dialog


def figure_of_widget(widget: QWidget) -> "MakeFigure":
    """The figure is of what the widget shows now, even if a run goes on drawing in it."""
    from app.widgets.figures.snapshots import snapshot_of

    return figure_of_snapshot(snapshot_of(widget))


def figure_of_snapshot(snapshot: "PlotSnapshot | DrawingSnapshot") -> "MakeFigure":
    return drawn_by(lambda figures: figures.snapshot_figure(snapshot))


def drawn_by(draw: Callable[[ModuleType], "Figure"]) -> "MakeFigure":
    """`draw` is given the module `studies.figures`, which is too slow for the window to import."""

    def make() -> "Figure":
        from workbench_core.studies import figures

        return draw(figures)

    return make


def choose_and_save(parent: QWidget, kinds: str, save: Callable[[Path], None]) -> None:
    """Ask for a file name and call `save` with it. An `InputError` becomes a message box."""
    try:
        if path := choose_file(parent, kinds):
            save(path)
    except InputError as error:
        box = QMessageBox(QMessageBox.Icon.Warning, "Not saved", str(error), parent=parent)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.open()

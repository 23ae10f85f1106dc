"""Which workspace is open, and requests to show something. The window carries them out."""

from PySide6.QtCore import QObject, Signal

WORKSPACES = ("Monitor", "Design", "Compare", "Studies", "Data", "Inspect")
"""Arrangements of panels, which the user can change."""
LESSON_EDITOR = "Lesson editor"
PAGES = ("Start", "Lesson", "Tally", "Help", LESSON_EDITOR)
"""Workspaces that consist of one panel with the same title, which fills the window."""


class Navigation(QObject):
    """Lets a panel send the user to another panel without knowing that panel, or the window."""

    switched = Signal(str)
    monitor_reshaped = Signal()
    """`has_boundary` or `has_writing` has changed."""
    panel_requested = Signal(str)
    """Show the panel with this title, even if it is closed or in another workspace."""
    raise_requested = Signal(str)
    """Put the panel with this title in front of its other tabs, unless it is closed."""
    layer_selected = Signal(str)
    """The name of the layer that the user has selected in the model."""
    evidence_requested = Signal(str, int, int)
    """Show this metric, and shade the span from a first step to a last. See `show_evidence`."""
    lesson_requested = Signal(object)
    """Play the lesson at this path."""
    lesson_finished = Signal(object)
    """The lesson at this path has been played to its end."""
    help_requested = Signal(str)
    """Show this page of `docs/` in the manual, such as `window.md#studies`."""
    sweep_requested = Signal(str)
    """Show the sweep whose saved study has this id."""
    save_as_lesson_requested = Signal()
    """Make a lesson of the two selected runs, or else of the verdict on show."""
    edit_lesson_requested = Signal(object)
    """Open this lesson, or the one at this path, in the lesson editor. None starts a new one."""
    add_round_requested = Signal()
    """Add the two selected runs, or else the verdict on show, to the lesson in the editor."""
    try_lesson_requested = Signal(object, int)
    """Play this `Lesson` from the editor, beginning with the round of this index."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.workspace = "Monitor"
        self.has_boundary = False
        """Whether the Monitor is laid out around the decision boundary."""
        self.has_writing = False
        """Whether it has the panels of a language model. The boundary goes before them."""

    @property
    def on_a_page(self) -> bool:
        return self.workspace in PAGES

    def switch(self, workspace: str) -> None:
        if workspace != self.workspace:
            self.workspace = workspace
            self.switched.emit(workspace)

    def show_boundary(self, shown: bool) -> None:
        if shown != self.has_boundary:
            self.has_boundary = shown
            self.monitor_reshaped.emit()

    def show_writing(self, shown: bool) -> None:
        if shown != self.has_writing:
            self.has_writing = shown
            self.monitor_reshaped.emit()

    def show_panel(self, title: str) -> None:
        self.panel_requested.emit(title)

    def raise_panel(self, title: str) -> None:
        self.raise_requested.emit(title)

    def show_evidence(self, metric: str, first_step: int, last_step: int) -> None:
        """Bring up the view of a metric of the run on show, with those steps shaded.

        `metric` is a name such as `val/loss`, a table such as `memory/process`, or
        `layers/gradient` or `layers/update` for those sizes by layer.
        """
        self.evidence_requested.emit(metric, first_step, last_step)

    def leave_page(self) -> None:
        if self.on_a_page:
            self.switch("Monitor")

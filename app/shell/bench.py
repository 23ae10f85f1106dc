"""Makes the panels for studies and for comparing runs, and connects them to the window."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from app.panels.runs.evaluation_panel import EvaluationPanel
from app.panels.runs.overlay_panel import OverlayPanel
from app.panels.runs.run_table import RunTable
from app.panels.studies.queue_panel import QueuePanel
from app.panels.studies.verdict_panel import VerdictPanel
from app.shell.timeline import Timeline
from app.state.background import Errands
from app.widgets.theme import Theme
from workbench_core.client.library import Curves, RunSummary, read_curves
from workbench_core.errors import TrickbenchError
from workbench_core.store.run import open_run

if TYPE_CHECKING:
    from app.shell.window import MainWindow


class Bench(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._errands = window, Errands(self)
        self._attached = False
        self.verdicts = VerdictPanel(window.document, self._may_study)
        self.queue = QueuePanel(window.document, lambda: window.can_train() and window.is_ready())
        self.table, self.overlay = RunTable(self._errands), OverlayPanel(self._errands)
        self.evaluation, self.timeline = (
            EvaluationPanel(window.service),
            Timeline(window.runs, self._errands, window.can_train),
        )
        self.panels: dict[str, QWidget] = {
            "Verdicts": self.verdicts,
            "Queue": self.queue,
            "All runs": self.table,
            "Overlay": self.overlay,
            "Differences": self.overlay.differences,
            "Evaluation": self.evaluation,
        }
        window.tricks.verdict_wanted.connect(self.verdicts.judge_trick)
        self.verdicts.said.connect(window.tricks.show_verdict)
        window.run_list.listed.connect(self._on_listing)
        self.table.selected.connect(self._on_selection)
        self.table.chosen.connect(self._show)
        self.table.reuse_wanted.connect(self._reuse)
        self.queue.chosen.connect(self._show)
        for signal in (self.table.changed, self.queue.advanced):
            signal.connect(window.run_list.refresh)
        self.evaluation.asked.connect(window.exporting.ask_about_run)
        self.timeline.failed.connect(window.banner.say)

    def set_theme(self, theme: Theme) -> None:
        for panel in (self.verdicts, self.overlay, self.evaluation):
            panel.set_theme(theme)

    def take_up(self, facts: dict[str, Any]) -> None:
        """Another run is on show. A branch is drawn against its parent."""
        self.evaluation.forget()
        self._window.curves.show_parent(None)
        if parent := facts.get("parent"):
            self._errands.do(
                "parent", partial(read_curves, Path(parent["path"])), partial(self._race, parent)
            )

    def shut_down(self) -> None:
        for part in (self.verdicts, self.queue, self._errands):
            part.shut_down()

    def _race(self, parent: dict[str, Any], curves: Curves | TrickbenchError) -> None:
        shown = self._window.runs.shown
        if isinstance(curves, Curves) and shown and shown.contents.facts.get("parent") == parent:
            self._window.curves.show_parent(curves)

    def _may_study(self) -> bool:
        window = self._window
        if ready := window.can_benchmark() and window.is_ready():
            window.docks.bring_forward("Verdicts")
        return ready

    def _on_listing(self, runs: list[RunSummary]) -> None:
        self.table.show_runs(runs)
        live = next((run for run in runs if run.status == "running"), None)
        if live and not self._attached and self._window.runs.shown is None:
            self._window.runs.open(live.path)
        self._attached = True

    def _on_selection(self, paths: list[Path]) -> None:
        self.overlay.show_runs(paths)
        shown = self._window.runs.shown
        if len(paths) == 1 and self.table.isVisible() and not (shown and shown.path == paths[0]):
            self._window.runs.open(paths[0])

    def _show(self, path: Path) -> None:
        self._window.runs.open(path)
        self._window.docks.bring_forward("Curves")

    def _reuse(self, path: Path) -> None:
        self._errands.do("reuse", lambda: open_run(path).experiment, self._adopt)

    def _adopt(self, experiment: Any) -> None:
        if isinstance(experiment, TrickbenchError):
            self._window.banner.say(str(experiment))
        elif self._window.files.adopt(experiment, None):
            self._window.docks.bring_forward("Training")

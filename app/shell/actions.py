"""What the Run menu and the toolbar offer, and when each of its actions is enabled."""

from functools import partial

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu, QMessageBox

from app.shell.timeline import Timeline
from app.state.workbench import Workbench
from app.widgets.actions import add_action
from app.widgets.basic import plain_tooltip
from workbench_core.spec.experiment.watched import (
    why_it_cannot_be_rebuilt,
    why_it_cannot_be_steered,
)


class RunActions(QObject):
    """Fills the Run menu, and keeps its actions in step with the runs."""

    def __init__(self, menu: QMenu, workbench: Workbench, timeline: Timeline) -> None:
        super().__init__(menu)
        self._workbench = workbench
        runs = workbench.runs
        add = partial(add_action, menu)
        self.train = add("&Train", workbench.train, "F5", "play", "Start a new run")
        self.train.setIconVisibleInMenu(False)  # Its colour suits the toolbar's button only.
        self.pause = add("&Pause", runs.toggle_pause, "F6", "pause", "Pause or continue")
        self.pause.setCheckable(True)
        self.step = add(
            "St&ep", workbench.step, "F7", "debug-step-over", "Take one step, then pause"
        )
        self.stop = add(
            "&Stop", partial(runs.send, "stop"), "Shift+F5", "stop", "Save a checkpoint and stop"
        )
        self.resume = add(
            "&Resume", workbench.resume, "F8", "replay", "Continue from the last checkpoint"
        )
        menu.addSeparator()
        tip = "Start a new run from the step on show, with changes"
        self.branch = add("&Branch…", timeline.ask_for_branch, "Ctrl+B", "source-branch", tip)
        tip = "Change a paused run's learning rate"
        self.rate = add(
            "Change the &learning rate…", timeline.ask_for_rate, "Ctrl+L", "tune-vertical", tip
        )
        self.rate.setIconText("Rate")
        self.reuse = add("E&dit this run's experiment", workbench.commands.edit_shown_experiment)
        add("Predict &with this run…", partial(workbench.navigation.show_panel, "Predict"))
        add("Re&fresh the run list", workbench.library.refresh, "Ctrl+R")
        add("Open the runs f&older", self._open_runs_folder)
        menu.addSeparator()
        self.hosts = add("&Hosts…", workbench.hosts.dialog_requested.emit)
        self.give_up = add("&Give up on this run's host…", partial(self._ask_to_give_up, menu))
        self._tips = {
            action: action.toolTip()
            for action in (self.pause, self.step, self.stop, self.rate, self.resume)
        }
        runs.updated.connect(self._follow_runs)
        self._follow_runs()

    def _follow_runs(self) -> None:
        runs = self._workbench.runs
        idle = runs.training is None
        self.train.setEnabled(idle)
        self.pause.setEnabled(runs.controlled is not None)
        self.pause.setText("&Continue" if runs.paused else "&Pause")
        self.pause.setChecked(runs.paused)
        self.stop.setEnabled(runs.controlled is not None)
        self.resume.setEnabled(runs.can_resume)
        self.reuse.setEnabled(runs.shows_a_run)
        self.branch.setEnabled(idle and runs.shows_a_run)
        self.rate.setEnabled(runs.paused)
        self.step.setEnabled(runs.controlled is not None or not runs.is_watching)
        self.give_up.setEnabled(self._workbench.hosted_runs.can_give_up)
        self._explain_what_is_unavailable()

    def _ask_to_give_up(self, parent: QMenu) -> None:
        feed = self._workbench.runs.shown
        assert feed is not None
        text = (
            "The run keeps the records that have arrived, but its checkpoints stay on the host. "
            "If it is still training there, it goes on, and will not come home.\n\nGive up?"
        )
        buttons = QMessageBox.StandardButton
        answer = QMessageBox.question(
            parent.parentWidget(), "Give up on the host?", text, defaultButton=buttons.No
        )
        if answer == buttons.Yes:
            self._workbench.hosted_runs.give_up(feed.path)

    def _explain_what_is_unavailable(self) -> None:
        """For a watched run, the tip of each action that is switched off says why."""
        shown = self._workbench.runs.shown
        facts = shown.contents.facts if shown else {}
        for action, tip in self._tips.items():
            explain = (
                why_it_cannot_be_rebuilt if action is self.resume else why_it_cannot_be_steered
            )
            reason = None if action.isEnabled() else explain(facts)
            action.setToolTip(plain_tooltip(reason) if reason else tip)

    def _open_runs_folder(self) -> None:
        folder = self._workbench.runs.folder
        if not (folder.is_dir() and QDesktopServices.openUrl(QUrl.fromLocalFile(folder))):
            self._workbench.notices.inform(f"Runs are saved in {folder}")

"""What the user can do with an existing run: branch from it, change its rate, or reuse it."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from pydantic import JsonValue
from PySide6.QtCore import QObject

from app.state.background import BackgroundTasks
from app.state.document import Document
from app.state.files import Files
from app.state.hosts import Hosts
from app.state.navigation import Navigation
from app.state.notices import Notices
from app.state.run_data import RunData
from app.state.runs import RunController
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.changes import Change, differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.own_code.choices import choice_for, choose
from workbench_core.spec.experiment.remedies import Remedy
from workbench_core.spec.experiment.typed_numbers import read_number
from workbench_core.store.commands import rate_command
from workbench_core.store.places import Places
from workbench_core.store.run import new_run_path, read_contents
from workbench_core.studies.branch import make_branch


class RunCommands(QObject):
    """Commands on an existing run. Each reports its failure as a notice."""

    def __init__(
        self,
        runs: RunController,
        run_data: RunData,
        hosts: Hosts,
        document: Document,
        files: Files,
        navigation: Navigation,
        notices: Notices,
        tasks: BackgroundTasks,
        check_can_train: Callable[[], bool],
    ) -> None:
        super().__init__(runs)
        self._runs = runs
        self._run_data = run_data
        self._hosts = hosts
        self._document = document
        self._files = files
        self._navigation = navigation
        self._notices = notices
        self._tasks = tasks
        self._check_can_train = check_can_train

    def show_in_monitor(self, path: Path) -> None:
        self._runs.open(path)
        self._navigation.show_panel("Curves")
        self._navigation.raise_panel("Boundary")  # In a presentation, they share one place.

    def read_shown_experiment(self) -> Experiment | None:
        """The experiment of the run on show. If it cannot be read, a notice says why."""
        if self._runs.shown is None:
            return None
        try:
            return self._run_data.experiment(self._runs.shown)
        except InputError as error:
            self._notices.say(str(error))
            return None

    def edit_shown_experiment(self) -> None:
        if experiment := self.read_shown_experiment():
            self._files.adopt(experiment)

    def edit_experiment_of(self, path: Path) -> None:
        """Make the experiment of the run at `path` the document."""

        def read() -> Experiment:
            return Places(read_contents(path).facts, path).experiment()

        self._tasks.submit(read, self._adopt, key="read experiment")

    def apply_remedy(self, remedy: Remedy) -> None:
        self.edit_shown(remedy.values, remedy.title)

    def edit_shown(self, values: Mapping[str, JsonValue], title: str) -> None:
        """Edit the shown run's experiment, which first becomes the document if it is not."""
        experiment = self.read_shown_experiment()
        if experiment is None:
            return
        if experiment == self._document.experiment or self._files.adopt(experiment):
            self._document.edit(values, title.lower())
            self._notices.confirm(f"{title}: done. Press Train to try again.")

    def keep_changes_of_shown(self) -> None:
        """Give the forms the settings that the run on show ended with, from the first step on."""
        experiment = self.read_shown_experiment()
        if experiment is None:
            return
        first, last = experiment.after(0), experiment.after(len(experiment.changes))
        # Forms that hold the parent of a branch need only an edit, and keep their name and file.
        began_alike = differences(self._document.experiment.after(0), first).keys() <= {"name"}
        if began_alike or self._files.adopt(experiment):
            values: dict[str, object] = differences(first, last) | {"changes": []}
            self._document.edit(values, "keeping the branch's change")
            self._notices.confirm("The forms now have this branch's settings.")

    def branch(self, parent: Path, name: str, step: int, values: Mapping[str, JsonValue]) -> None:
        """Train a new run that continues `parent` from `step`, with those keys changed."""
        out = new_run_path(self._runs.folder, f"{name} branch")
        choose(out, choice_for(parent))
        write_branch = partial(make_branch, parent, step, values, out)
        shown = self._runs.shown
        host = (
            self._hosts.to_continue(shown) if shown is not None and shown.path == parent else None
        )
        train = partial(self._train_branch, out, self._run_data.named(parent), host)
        self._tasks.submit(write_branch, train)

    def change_rate(self, text: str) -> None:
        """Give the paused run the learning rate that the user has typed."""
        feed = self._runs.controlled
        if feed is None or feed.experiment is None:
            return
        try:
            rate = read_number(text)
            feed.experiment.with_change(Change(feed.step, {"train.lr": rate}))  # Validates it.
        except InputError as error:
            self._notices.say(str(error))
        else:
            self._runs.send(rate_command(float(rate)))

    def _adopt(self, experiment: Experiment | TrickbenchError) -> None:
        if isinstance(experiment, TrickbenchError):
            self._notices.say(str(experiment))
        elif self._files.adopt(experiment):
            self._navigation.show_panel("Training")

    def _train_branch(
        self, path: Path, data: tuple[Path, ...], host: str | None, result: object
    ) -> None:
        if isinstance(result, TrickbenchError):
            self._notices.say(str(result))
        else:
            self._runs.open(path)
            if self._check_can_train():  # Timings may have begun while its dialog was open.
                self._runs.resume(data, host)

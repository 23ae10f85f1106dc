"""Names the run on show, and tells whether the forms still hold its experiment."""

import tomllib
from datetime import date, datetime
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from app.state.document import Document
from app.state.feed import RunFeed
from app.state.library import RunLibrary
from app.state.runs import RunController
from workbench_core.client.library import RunSummary
from workbench_core.client.run_names import short_names
from workbench_core.spec.experiment.changes import differences
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.watched import script_name
from workbench_core.store.summary import labels_of

_MOST_KEYS_NAMED = 6


class RunCaption(NamedTuple):
    """What a view says of the run that it shows. All of it is empty while there is no run."""

    title: str = ""
    """The run's name and when it began, which tells apart the runs of one experiment."""
    remark: str = ""
    """A few words, if the forms do not hold the run's experiment."""
    details: str = ""
    """The run's file and how the forms differ from it, for a tooltip."""


class ShownRun(QObject):
    """Relates the run on show to the experiment in the forms."""

    changed = Signal()

    def __init__(self, runs: RunController, document: Document, library: RunLibrary) -> None:
        super().__init__(runs)
        self.caption = RunCaption()
        self.changed_keys: list[str] = []
        """The keys in which the forms differ from the run's experiment, apart from the name."""
        self._runs = runs
        self._document = document
        self._listed: list[RunSummary] = []
        self._seen: tuple[object, ...] = ()
        runs.updated.connect(self._on_records)
        document.changed.connect(self._update)
        library.listed.connect(self._on_listed)

    @property
    def matches_forms(self) -> bool:
        """Whether a run is on show, and the forms hold its experiment."""
        feed = self._runs.shown
        return feed is not None and feed.experiment is not None and not self.changed_keys

    def has_edited_model(self) -> bool:
        """Whether the run on show trained the very model that is being edited."""
        trained = self._runs.shown.experiment if self._runs.shown else None
        return trained is not None and trained.models == self._document.experiment.models

    def _on_listed(self, runs: list[RunSummary]) -> None:
        self._listed = runs
        self._update()

    def _on_records(self) -> None:
        """Records come five times a second, and seldom change what the caption depends on."""
        feed = self._runs.shown
        if feed is None:
            return
        contents = feed.contents
        seen = (feed.path, feed.live, contents.facts.get("experiment"), "events" in contents.tables)
        if seen != self._seen:
            self._seen = seen
            self._update()

    def _update(self) -> None:
        feed = self._runs.shown
        if feed is None:
            return
        keys = _differing_keys(feed.experiment, self._document.experiment)
        caption = self._describe(feed, keys)
        if (caption, keys) != (self.caption, self.changed_keys):
            self.caption = caption
            self.changed_keys = keys
            self.changed.emit()

    def _describe(self, feed: RunFeed, keys: list[str]) -> RunCaption:
        (title,) = short_names([self._name_of(feed)])
        if began := _describe_beginning(feed):
            title = f"{title}, {began}"
        details = f"This shows the run '{title}'.\n{feed.path}"
        if feed.watched:
            script = script_name(feed.watched["script"])
            details += f"\nIt was trained by {script}, so the forms do not describe it."
            return RunCaption(title, f"from {script}", details)
        if not keys:
            return RunCaption(title, "", details)
        named = ", ".join(keys[:_MOST_KEYS_NAMED])
        if len(keys) > _MOST_KEYS_NAMED:
            named += f" and {len(keys) - _MOST_KEYS_NAMED} more"
        details += (
            f"\nThe forms differ from it in {named}. Press Train to run what the forms hold, or "
            "choose Run > Edit this run's experiment to bring its settings back."
        )
        return RunCaption(title, "the forms differ", details)

    def _name_of(self, feed: RunFeed) -> str:
        """The list of runs comes first, because it knows of a renaming since the run was opened."""
        for run in self._listed:
            if run.path == feed.path:
                return run.name
        if name := labels_of(feed.contents).get("name"):
            return name
        if feed.experiment is not None:
            return feed.experiment.name
        if feed.watched:
            return str(tomllib.loads(feed.contents.facts["experiment"])["name"])
        return feed.path.stem


def _differing_keys(trained: Experiment | None, edited: Experiment) -> list[str]:
    if trained is None or trained == edited:
        return []
    keys = differences(trained, edited) | differences(edited, trained)
    return [key for key in keys if key != "name"]


def _describe_beginning(feed: RunFeed) -> str:
    events = feed.contents.tables.get("events")
    if events is None:
        return ""
    began = datetime.fromtimestamp(float(events["time"][0]))
    if began.date() == date.today():
        return f"{began:%H:%M:%S}"
    return f"{began:%Y-%m-%d %H:%M}"

"""Asks the user for the data of a run if it is lost, and which code to use if that has changed."""

from pathlib import Path

from app.state.feed import RunFeed
from app.state.prompts import Prompts
from workbench_core.errors import InputError, TrickbenchError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.host_paths import is_on_host
from workbench_core.spec.experiment.own_code.choices import choose
from workbench_core.store.code_changes import CodeChanges
from workbench_core.store.places import DATA_KEY, Places


class RunData:
    """Remembers the places that the user has named for each run's data, as `--data` names them."""

    def __init__(self, prompts: Prompts) -> None:
        self._prompts = prompts
        self._named: dict[Path, tuple[Path, ...]] = {}
        self._refused: set[Path] = set()
        """The runs whose data, where it was last looked for, turned out to be other data."""
        self._answered: tuple[RunFeed, CodeChanges] | None = None
        """What the user was last asked about when they chose a run's code."""

    def named(self, run: Path) -> tuple[Path, ...]:
        return self._named.get(run, ())

    def experiment(self, feed: RunFeed) -> Experiment:
        """The run's experiment, with its files where they now seem to be. Raises `InputError`."""
        return self._places(feed).experiment()

    def choose_code(self, feed: RunFeed, reads_data: bool) -> bool:
        """Asks which code to use if the run's has changed. False if the user gives up.

        The answer holds until other files change, or the run is opened again.
        """
        places = self._places(feed)
        changes = places.code_changes()
        if self._answered == (feed, changes):
            return True
        self._answered = None
        choose(feed.path, None)
        if not places.code_changes(reads_data):
            return True
        choice = self._prompts.which_code(changes)
        if choice is None:
            return False
        choose(feed.path, choice)
        self._answered = (feed, changes)
        return True

    def locate(self, feed: RunFeed, for_a_host: bool = False) -> bool:
        """Asks for each source that is lost or was refused. False if the user gives up."""
        places = self._places(feed)
        lost = [each for each in places.missing if not (for_a_host and is_on_host(each))]
        if feed.path not in self._refused and not lost:
            return True
        if feed.path in self._refused or self.named(feed.path):
            lost = places.sources
        self._refused.discard(feed.path)
        chosen = []
        for source in lost:
            place = self._prompts.where_is_data(source)
            if place is None:
                return False
            chosen.append(place)
        self._named[feed.path] = tuple(chosen)
        return True

    def note_reply(self, run: Path, reply: object) -> None:
        """After the data has been refused, the next attempt asks for it."""
        if isinstance(reply, TrickbenchError) and reply.key == DATA_KEY:
            self._named.pop(run, None)
            self._refused.add(run)

    def _places(self, feed: RunFeed) -> Places:
        try:
            return Places(feed.contents.facts, feed.path, self.named(feed.path))
        except InputError:
            if self._named.pop(feed.path, None) is None:
                raise
            return self._places(feed)  # What was named has moved in its turn.

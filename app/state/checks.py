"""Whether an experiment or a run may be used: it must be valid, and its code trusted."""

from pathlib import Path

from app.state.document import Document
from app.state.hosts import Hosts
from app.state.notices import Notices
from app.state.prompts import Prompts, ask_for_trust
from app.state.run_data import RunData
from app.state.runs import RunController
from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.watched import why_it_cannot_be_rebuilt
from workbench_core.studies.saved.commands import Commands


class Checks:
    """Each check asks the user what it must, and tells them the reason if it fails."""

    def __init__(
        self,
        document: Document,
        runs: RunController,
        run_data: RunData,
        hosts: Hosts,
        notices: Notices,
        prompts: Prompts,
    ) -> None:
        self._document = document
        self._runs = runs
        self._run_data = run_data
        self._hosts = hosts
        self._notices = notices
        self._prompts = prompts

    def commit_forms(self) -> bool:
        """Take in what is being typed. False if a field shows a value that was refused."""
        complaints = self._document.commit_forms()
        if complaints:
            self._notices.say(complaints[0])
        return not complaints

    def is_trusted(self, experiment: Experiment) -> bool:
        """Whether its Python files may run. The user is asked about each new one."""
        return ask_for_trust(self._prompts, experiment)

    def trusts_commands(self, commands: Commands) -> bool:
        """Whether a judgement's commands may run. The user is asked about those from a file."""
        if not commands.is_trusted and self._prompts.may_run_commands(commands.describe()):
            commands.trust()
        return commands.is_trusted

    def check_document(self) -> bool:
        """Whether the document is what the forms show, and its Python files may run."""
        return self.commit_forms() and self.is_trusted(self._document.experiment)

    def trusted_run_path(self, reads_data: bool = False, trains: bool = False) -> Path | None:
        """The file of the run on show, if there is one and the service may load its model.

        With `reads_data`, the user is first asked for data that is lost. `run_data` has the answer.
        If the run's code has changed, they are asked which code to use. With `trains`, the run
        may go back to its host, and then needs no copy of the data that lies there.
        """
        feed = self._runs.shown
        if feed is None or feed.experiment is None:
            reason = why_it_cannot_be_rebuilt(feed.contents.facts) if feed else None
            self._notices.say(
                reason or "That needs a run. Press Train, or choose one in the run list."
            )
            return None
        try:
            if not self._run_data.choose_code(feed, reads_data):
                return None
            for_a_host = trains and self._hosts.to_continue(feed) is not None
            if reads_data and not self._run_data.locate(feed, for_a_host):
                return None
            experiment = self._run_data.experiment(feed)
        except InputError as error:  # Its stored code cannot be written to the cache folder.
            self._notices.say(str(error))
            return None
        return feed.path if self.is_trusted(experiment) else None

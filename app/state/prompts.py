"""The questions that the Workbench has to put to the user."""

from pathlib import Path
from typing import Literal, Protocol

from workbench_core.errors import InputError
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.own_code.choices import CodeChoice
from workbench_core.store.code_changes import CodeChanges
from workbench_core.store.earlier_runs import code_to_trust


class Prompts(Protocol):
    """The window asks these in dialogs, and a test can answer them directly."""

    def may_run(self, path: Path, source: bytes) -> bool:
        """Whether the user trusts this Python file, and those that it imports."""

    def may_run_commands(self, commands: str) -> bool:
        """Whether the user trusts the commands of a saved study, which are given as text."""

    def about_unsaved_edits(self) -> Literal["save", "discard", "cancel"]: ...

    def file_to_open(self, folder: Path) -> Path | None: ...

    def where_to_save(self, folder: Path, name: str) -> Path | None: ...

    def where_to_export(self, name: str) -> Path | None: ...

    def where_is_data(self, source: str) -> Path | None:
        """The new place of a run's data, which was at `source`."""

    def which_code(self, changes: CodeChanges) -> CodeChoice | None:
        """Whether to use a run's stored code or the changed files. None cancels."""


def ask_for_trust(prompts: Prompts, experiment: Experiment) -> bool:
    """Ask about each untrusted Python file that the experiment names. False if one is refused."""
    try:
        for path in user_code.untrusted(code_to_trust(experiment)):
            if not user_code.untrusted_parts(path):
                continue  # An earlier answer has covered it.
            source = user_code.read_source(path)
            # The files are read before the question, since they may change while it is open.
            digests = user_code.digests_to_trust(path)
            if not prompts.may_run(path, source):
                return False
            user_code.trusted.update(digests)
    except InputError:
        pass  # A file is missing, which the engine reports in its proper place.
    return True

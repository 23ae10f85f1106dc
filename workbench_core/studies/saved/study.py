"""A study as its file holds it: the question, how far it has come, and its answer so far."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.protocol.base import Model
from workbench_core.spec.protocol.folds import CrossValidation
from workbench_core.spec.protocol.sweeps import Confirmation
from workbench_core.spec.protocol.tuning import Tuned
from workbench_core.spec.protocol.verdicts import AblationRow
from workbench_core.spec.protocol.whole_runs import Cost
from workbench_core.studies.saved.origin import Origin, Present
from workbench_core.studies.saved.question import Question

FORMAT = 1

StudyStatus = Literal["running", "finished", "stopped", "failed", "interrupted", "unconfirmed"]
"""`interrupted` is a running study whose process has died.

`unconfirmed` is a sweep whose jobs have ended, and whose winner has yet to train on new seeds.
"""


def studies_folder() -> Path:
    return user_folder("runs") / "studies"


def study_folder(study_id: str) -> Path:
    return studies_folder() / study_id


class Study(Model):
    """One verdict, ablation, cross-validation, tuning, sweep or judgement of two commands."""

    format: int = FORMAT
    id: str
    question: Question
    created: str
    """When it was first asked, in ISO 8601 with the time zone."""
    updated: str
    status: StudyStatus
    error: str = ""
    """Why it failed, if it did."""
    summary: str = ""
    """Its answer so far, in a sentence."""
    looks: list[int] = Field(default_factory=list)
    """The number of seeds at each look at its answer. Adding seeds is a further look."""
    cost: Cost | None = None
    """What it was expected to take, when it was last started or continued."""

    rows: list[AblationRow] = Field(default_factory=list)
    """The one row of a verdict or a judgement, or the finished rows of an ablation."""
    cross_validation: CrossValidation | None = None
    tuned: Tuned | None = None
    confirmation: Confirmation | None = None

    origins: list[Origin] = Field(default_factory=list)
    """The origin of each of `question.experiments()`."""
    data_paths: list[str] = Field(default_factory=list)
    data_stamp: str = ""
    """The stamp of those paths, which shows without torch that the data has changed."""
    decisions: dict[str, object] = Field(default_factory=dict)
    """What it has settled for good, such as tuned rates, by name."""
    timings: dict[str, object] = Field(default_factory=dict)
    """The timings that it has finished, by name."""

    @property
    def folder(self) -> Path:
        return study_folder(self.id)

    @property
    def title(self) -> str:
        return self.question.title

    @property
    def has_answer(self) -> bool:
        """Whether there is a result to show, even if only a part of one."""
        return bool(self.summary or self.rows or self.status == "finished")

    @property
    def can_continue(self) -> bool:
        return self.status not in ("running", "finished")

    def run_files(self) -> list[Path]:
        return sorted(self.folder.glob("*.h5"))

    def outdated_reason(self, present: Present | None = None) -> str:
        """A sentence on how its data or code has changed since, or "" if it is still current.

        It needs no torch, but it looks at every file of the data. Give many studies one `present`.
        """
        if self.question.commands:
            return self.question.commands.change_since()
        present = present or Present()
        try:
            experiments = self.question.experiments()
        except InputError as error:
            return str(error)
        for experiment, origin in zip(experiments, self.origins, strict=False):
            now = present.origin(experiment, origin.data, origin.hardware)
            if difference := origin.difference_from(now):
                return difference
        if self.data_paths and present.stamp(self.data_paths) != self.data_stamp:
            return "The data's files have changed."
        return ""


@dataclass(frozen=True)
class UnreadableStudy:
    """A study whose file is damaged, or comes from a newer release."""

    id: str
    updated: str
    problem: str

    @property
    def folder(self) -> Path:
        return study_folder(self.id)

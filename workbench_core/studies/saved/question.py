"""What a study was asked."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.base import ExperimentField, Model
from workbench_core.spec.protocol.sweeps import SweepPlan
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.spec.protocol.whole_runs import THIS_MACHINE
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.studies.saved.commands import Commands

Kind = Literal["verdict", "ablation", "folds", "tuning", "sweep", "judgement"]


class Question(Model):
    """All that it takes to carry out a study, from any working directory."""

    kind: Kind
    experiment: ExperimentField = Field(default_factory=lambda: Experiment.from_table({}))
    """A judgement has `commands` instead. Its experiment is a blank, and is never saved."""
    tried: dict[str, JsonValue] = Field(default_factory=dict)
    """For a verdict on a change: the dotted keys of the new arm."""
    trick: str | None = None
    """For a verdict on a trick: its name. The new arm has it on, and the old arm has it off."""
    settings: VerdictSettings = VerdictSettings()
    goal: Literal["speed", "memory"] | None = None
    """What a tuning is for."""
    budget: int | None = None
    """The bytes of memory that a tuning must fit into."""
    sweep: SweepPlan | None = None
    commands: Commands | None = None
    hosts: tuple[str, ...] = ()
    """The machines that it trains on, if not only this one. The first takes the timings."""

    @model_validator(mode="after")
    def _check_subject(self) -> Self:
        is_judgement = self.kind == "judgement"
        if is_judgement != (self.commands is not None):
            raise ValueError("A judgement has commands, and no other study does.")
        if not is_judgement and "experiment" not in self.model_fields_set:
            raise ValueError("The experiment is missing.")
        return self

    @model_serializer(mode="wrap")
    def _dump_one_subject(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = dump(self)
        fields.pop("experiment" if self.commands else "commands", None)
        if not self.hosts:
            fields.pop("hosts", None)
        return fields

    @property
    def title(self) -> str:
        if self.commands:
            return self.commands.title
        return f"{', '.join([self._subject(), *self._conditions()])} ({self.experiment.name})"

    def _conditions(self) -> list[str]:
        """What tells apart the studies of one change."""
        settings = self.settings
        conditions = []
        if settings.folds and self.kind != "folds":
            conditions.append(f"{settings.folds} folds")
        if settings.tune_rate:
            conditions.append("tuned rates")
        if settings.target is not None:
            conditions.append(f"target {settings.target:g}")
        if settings.equal:
            conditions.append("equal time")
        if self.hosts:
            conditions.append(f"on {' and '.join(self.hosts)}")
        return conditions

    def _subject(self) -> str:
        match self.kind:
            case "verdict":
                return self.trick or describe_values(self.tried)
            case "ablation":
                return "Cumulative ablation" if self.settings.cumulative else "Ablation"
            case "folds":
                return f"{self.settings.folds}-fold cross-validation"
            case "tuning" if self.goal == "speed":
                return "Make it fast"
            case "tuning":
                return "Make it fit" + (f" {describe_bytes(self.budget)}" if self.budget else "")
            case _:
                return (self.sweep or SweepPlan()).title

    @property
    def takes_seeds(self) -> bool:
        """Whether more seeds would sharpen its answer."""
        return self.kind not in ("tuning", "sweep") and self.settings.measures_quality

    @property
    def has_one_verdict(self) -> bool:
        return self.kind in ("verdict", "judgement")

    def experiments(self) -> list[Experiment]:
        """The experiment, and the one with the tried change if there is one."""
        if self.commands:
            return []
        if self.tried:
            return [self.experiment, self.experiment.with_values(self.tried)]
        return [self.experiment]

    def python_files(self) -> list[Path]:
        """The user's files that the study runs. They must be trusted first."""
        files = [file for each in self.experiments() for file in code_to_trust(each)]
        return list(dict.fromkeys(files))

    def with_seeds(self, seeds: int) -> Self:
        return self.model_copy(update={"settings": self.settings.changed(seeds=seeds)})

    def self_contained(self) -> Self:
        """A copy with absolute paths, and with its plugins' text, so that it opens without them."""
        if self.commands:
            return self.model_copy(update={"commands": self.commands.with_present_files()})
        changed = self.experiments()[-1]
        copies = {
            file: user_code.read_source(Path(file)).decode("utf-8", "replace")
            for file in (*self.experiment.plugins, *changed.plugins)
        }
        table = changed.to_table()
        tried = {key: _anchored(value, key, table) for key, value in self.tried.items()}
        experiment = replace(self.experiment, copies=copies)
        return self.model_copy(update={"experiment": experiment, "tried": tried})

    def asks_the_same_as(self, other: "Question") -> bool:
        """Whether the two differ in no more than the experiment's name and the number of seeds."""
        return self._essence() == other._essence()

    def _essence(self) -> str:
        essence = self.model_dump(exclude={"experiment": True, "settings": {"seeds"}})
        essence["experiment"] = self.experiment.to_table() | {"name": ""}
        return json.dumps(essence, sort_keys=True)


def hosts_of(given: str | Iterable[str] | None) -> tuple[str, ...]:
    """The hosts that the user has named, each once. This machine alone counts as none."""
    hosts = (given,) if isinstance(given, str) else tuple(dict.fromkeys(given or ()))
    return () if hosts == (THIS_MACHINE,) else hosts


def _anchored(value: JsonValue, key: str, table: JsonValue) -> JsonValue:
    """A tried value, with each relative path as the experiment in `table` has made it absolute."""
    parsed = table
    for part in key.split("."):
        parsed = parsed.get(part) if isinstance(parsed, dict) else None
    return _with_paths_of(value, parsed)


def _with_paths_of(value: JsonValue, parsed: JsonValue) -> JsonValue:
    match value, parsed:
        case str(), str() if Path(parsed).is_absolute():
            return parsed
        case str(), [single]:
            return _with_paths_of(value, single)
        case [single], str():
            return [_with_paths_of(single, parsed)]
        case list(), list() if len(value) == len(parsed):
            return list(map(_with_paths_of, value, parsed))
        case dict(), dict():
            return {key: _with_paths_of(item, parsed.get(key)) for key, item in value.items()}
    return value

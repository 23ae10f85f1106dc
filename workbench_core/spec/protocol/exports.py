"""Requests to export an experiment or a run."""

from dataclasses import dataclass
from pathlib import Path

from workbench_core.spec.protocol.base import ExperimentField, Model, Request


class ExportResult(Model):
    """The files that an export wrote, and what the user should know about them."""

    files: list[str]
    notes: list[str]


@dataclass(frozen=True)
class ExportRequest(Request[ExportResult]):
    """Asks for a run to be exported. `kind` is a name in the `EXPORTS` catalog."""

    run: Path
    kind: str
    out: Path
    replace: bool = False
    data: tuple[Path, ...] = ()
    """Where the run's data is, if it has moved."""


@dataclass(frozen=True)
class ScriptTextRequest(Request[str]):
    """Asks for the text of the experiment's exact script."""

    interactive = True
    experiment: ExperimentField


class ShownScript(Model):
    """A script for the Code panel."""

    text: str
    is_short: bool
    note: str = ""
    """Why it is the exact script, if the short one was asked for."""


@dataclass(frozen=True)
class ShowScriptRequest(Request[ShownScript]):
    """Asks for the short script or the exact one. It gets the exact one if there is no other."""

    interactive = True
    experiment: ExperimentField
    short: bool


@dataclass(frozen=True)
class SaveScriptRequest(Request[ExportResult]):
    """Asks for a script to be written, over any file at `out`. It needs no run."""

    experiment: ExperimentField
    out: Path
    short: bool = False

"""What the parts find, and the file through which each hands that to the report."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Outcome = Literal[
    "found",
    "passed",
    "skipped",
    "goal met",
    "goal missed",
    "measured",
    "unavailable",
    "failed",
    "unfinished",
]
PROBLEMS: tuple[Outcome, ...] = ("failed", "unfinished", "goal missed")


class Finding(NamedTuple):
    """The result of one test, race, verdict or question about the machine."""

    name: str
    outcome: Outcome
    text: str = ""
    log: str = ""
    """Output that explains a problem, such as a traceback."""


@dataclass
class Section:
    """All that one part has found."""

    title: str
    findings: list[Finding] = field(default_factory=list)
    seconds: float = 0

    @property
    def summary(self) -> str:
        """Counts the outcomes. What was merely found, such as a version, is no outcome."""
        if not self.findings:
            return "not run"
        counts = Counter(each.outcome for each in self.findings if each.outcome != "found")
        return ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "done"


@dataclass(frozen=True)
class Recorder:
    """Writes each finding at once, so that a part which is stopped keeps what it had found."""

    file: Path
    deadline: float
    """When the part will be stopped, by `time.monotonic`."""

    @property
    def folder(self) -> Path:
        """A folder for the part's files. It is deleted when the part ends."""
        return self.file.parent

    def record(self, name: str, outcome: Outcome, text: str = "", log: str = "") -> None:
        """A finding replaces any earlier one of the same name."""
        with self.file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(Finding(name, outcome, text, log)) + "\n")


def read_findings(file: Path) -> list[Finding]:
    *whole_lines, _ = file.read_text("utf-8").split("\n")
    findings = (Finding(*json.loads(line)) for line in whole_lines)
    return list({finding.name: finding for finding in findings}.values())

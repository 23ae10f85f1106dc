"""Writes the report as Markdown, without the names of the user, the machine and their folders."""

import getpass
import platform
import re
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

from gpu.findings import Finding, Section
from gpu.supervisor import ROOT

_LOG_LINES = 60


def write_report(out: Path, device: str, sections: Collection[Section]) -> None:
    lines = ["# Trickbench's GPU report", "", f"Made on {date.today()}, with `--device {device}`."]
    if device == "cpu":
        lines.append("This is a small rehearsal on a CPU. It says nothing about any GPU.")
    lines += ["", "| Part | Result | Seconds |", "|---|---|---|"]
    for section in sections:
        lines.append(f"| {section.title} | {section.summary} | {section.seconds:.0f} |")
    for section in sections:
        lines += ["", f"## {section.title}", ""]
        listed = [finding for finding in section.findings if finding.outcome != "passed"]
        lines += [anonymised(_describe(finding)) for finding in listed] or [section.summary]
    out.write_text("\n".join(lines) + "\n", "utf-8")


def _describe(finding: Finding) -> str:
    outcome = "" if finding.outcome == "found" else f"**{finding.outcome}**. "
    line = f"- `{finding.name}`: {outcome}{finding.text}".rstrip()
    if not finding.log:
        return line
    log = [f"      {each}".rstrip() for each in finding.log.splitlines()[-_LOG_LINES:]]
    return "\n".join([line, "", *log, ""])


def anonymised(text: str) -> str:
    """Tracebacks and messages hold paths, and those hold the names of people and machines."""
    folders = {
        str(ROOT): "CLONE",
        sys.prefix: "PYTHON",
        sys.base_prefix: "PYTHON",
        tempfile.gettempdir(): "TEMP",
        str(Path.home()): "HOME",
    }
    for folder in sorted(folders, key=len, reverse=True):
        if Path(folder).name:  # In a container, the home folder may be `/`.
            text = text.replace(folder, folders[folder])
    host = platform.node()
    names = {host: "HOST", host.partition(".")[0]: "HOST"}
    with suppress(KeyError, OSError):  # A container's user may have no name.
        names[getpass.getuser()] = "USER"
    for name in filter(None, names):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", names[name], text, flags=re.I)
    return text

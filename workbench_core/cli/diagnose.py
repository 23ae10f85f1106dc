"""The command `trickbench diagnose`, and the line that training ends with if a run is broken."""

import json
import shlex
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path

import tomlkit
from pydantic import JsonValue

from workbench_core.cli.arguments import AsJson, RunFile
from workbench_core.cli.output import print_json
from workbench_core.diagnosis.diagnose import diagnose as findings_of
from workbench_core.diagnosis.finding import Finding, first_problem
from workbench_core.store.run import read_contents

_WIDTH = 96


def diagnose(path: RunFile, as_json: AsJson = False) -> None:
    """Say what is wrong with a run, finished or not, and what to change."""
    contents = read_contents(path)
    findings = findings_of(contents)
    if as_json:
        print_json([finding.to_json() for finding in findings])
        return
    if not findings:
        steps = contents.facts.get("progress", {}).get("step", 0)
        print(f"{path}: nothing wrong was found, up to step {steps:,}.")
    for index, finding in enumerate(findings):
        if index:
            print()
        _print_finding(finding, path)


def _print_finding(finding: Finding, path: Path) -> None:
    print(f"{finding.label}: {finding.title} ({finding.kind})")
    lines = [finding.message]
    if finding.evidence:
        lines.append(f"Evidence: {'; '.join(map(str, finding.evidence))}.")
    if finding.caused_by is None:
        lines.append(f"Fix: {finding.suggestion}")
    for line in lines:
        print(textwrap.fill(line, _WIDTH, initial_indent="  ", subsequent_indent="  "))
    if finding.fix and finding.caused_by is None:
        print(f"  Try it: {shlex.join(command_to_try(finding, path))}")


def command_to_try(finding: Finding, path: Path) -> list[str]:
    """A branch from before the trouble, or a verdict if the fix cannot be made part-way."""
    if finding.branch_step is None:
        return ["trickbench", "verdict", str(path), *_flags("--try", finding.fix)]
    out = path.with_stem(f"{path.stem}-fixed")
    flags = ["--at", str(finding.branch_step), *_flags("--set", finding.fix), "--out", str(out)]
    return ["trickbench", "branch", str(path), *flags]


def _flags(flag: str, values: Mapping[str, JsonValue]) -> list[str]:
    return [word for key, value in values.items() for word in (flag, f"{key}={_as_toml(value)}")]


def _as_toml(value: JsonValue) -> str:
    """On one line, as `--set` takes it."""
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)}={_as_toml(item)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_as_toml, value)) + "]"
    assert value is not None, "An experiment has no empty values."
    return tomlkit.item(value).as_string()


def describe_trouble(path: Path) -> str:
    """One line on the run's first problem, or nothing if it has none."""
    problem = first_problem(findings_of(read_contents(path)))
    if problem is None:
        return ""
    return f"{problem} For more: trickbench diagnose {shlex.quote(str(path))}"


def warn_of_trouble(path: Path) -> None:
    if trouble := describe_trouble(path):
        print(trouble, file=sys.stderr)

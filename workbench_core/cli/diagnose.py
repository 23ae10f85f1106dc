"""The command `trickbench diagnose`."""

import shlex
import textwrap
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, RunFile, Trust, experiment_of_run
from workbench_core.cli.conducting import conduct_and_report
from workbench_core.cli.output import print_json
from workbench_core.cli.training import train_here
from workbench_core.cli.verdict import report_verdicts
from workbench_core.diagnosis.diagnose import diagnose as findings_of
from workbench_core.diagnosis.finding import Finding
from workbench_core.errors import InputError
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.spec.protocol.verdict_settings import VerdictSettings
from workbench_core.store.run import new_run_path, read_contents
from workbench_core.studies.branch import make_branch
from workbench_core.studies.saved.question import Question

_WIDTH = 96


def diagnose(
    path: RunFile,
    kind: Annotated[
        str | None,
        typer.Option(
            "--try",
            metavar="KIND",
            help="Try the fix of the finding of this kind, in a branch from before the trouble. "
            "A fix that needs new runs gets a verdict.",
        ),
    ] = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Say what is wrong with a run, finished or not, and what to change."""
    contents = read_contents(path)
    findings = findings_of(contents)
    if kind is not None:
        if as_json:
            raise InputError("--json prints the findings, and --try trains. Leave out one of them.")
        _try_fix(path, _finding_with_fix(findings, kind), trust)
    elif as_json:
        print_json([finding.to_json() for finding in findings])
    elif findings:
        print("\n\n".join(_describe(finding, path) for finding in findings))
    else:
        steps = contents.facts.get("progress", {}).get("step", 0)
        print(f"{path}: nothing wrong was found, up to step {steps:,}.")


def _describe(finding: Finding, path: Path) -> str:
    texts = [finding.message]
    if finding.evidence:
        texts.append(f"Evidence: {'; '.join(map(str, finding.evidence))}.")
    if finding.caused_by is None:
        keys = describe_values(finding.fix)
        is_readable = 0 < len(keys) < _WIDTH  # A graph's nodes are not, and --json has them.
        texts.append(f"Fix: {finding.suggestion}" + (f" ({keys})" if is_readable else ""))
    lines = [line for text in texts for line in textwrap.wrap(text, _WIDTH)]
    if finding.fix and finding.caused_by is None:
        lines.append(f"Try it: trickbench diagnose {shlex.quote(str(path))} --try {finding.kind}")
    return "\n  ".join([f"{finding.label}: {finding.title} ({finding.kind})", *lines])


def _finding_with_fix(findings: list[Finding], kind: str) -> Finding:
    with_fix: dict[str, Finding] = {finding.kind: finding for finding in findings if finding.fix}
    if kind not in with_fix:
        others = f"Try one of: {', '.join(with_fix)}." if with_fix else "There is none to try."
        raise InputError(f"This run has no finding '{kind}' with a fix. {others}")
    return with_fix[kind]


def _try_fix(path: Path, finding: Finding, trust: bool) -> None:
    experiment = experiment_of_run(path, trust)
    if finding.branch_step is None:
        question = Question(
            kind="verdict",
            experiment=experiment.after(len(experiment.changes)),
            tried=finding.fix,
            settings=VerdictSettings(only=finding.fix_improves),
        )
        report = partial(report_verdicts, as_json=False, outs=None)
        conduct_and_report(question, report, dry_run=False, as_json=False)
        return
    out = new_run_path(path.parent, f"{experiment.name} branch")
    make_branch(path, finding.branch_step, finding.fix, out)
    try:
        train_here(out, None, trust)
    except InputError:  # It was refused before its first step, so it is only a copy of its parent.
        out.unlink(missing_ok=True)
        raise

"""The command `trickbench check-data`."""

from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, Settings, Trust, experiment_from
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.protocol.audit_text import describe_audit, describe_problems
from workbench_core.spec.protocol.data import AuditReport, AuditRequest

_MOST_ROWS = 40
_LONGEST_BAR = 30


def check_data(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="A data source. Several sources are joined into one."
        ),
    ],
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Read every sample, and report the classes, the sizes and any problems."""
    experiment = experiment_from("starter", settings, trust, {"data.source": list(sources)})
    report = handle_here(AuditRequest(experiment))
    if as_json:
        print_json(report.model_dump())
        return
    print("\n".join(describe_audit(report)), end="\n\n")
    if report.classes:
        _print_class_counts(report)
    else:
        print_table((split, f"{count:,}") for split, count in report.splits.items())
    problems = describe_problems(report)
    lines = [f"Warning: {warning}" for warning in report.warnings]
    lines += problems[:_MOST_ROWS]
    if max(len(report.classes), len(problems)) > _MOST_ROWS:
        lines.append(f"Only the first {_MOST_ROWS} classes and problems are shown; --json has all.")
    print("\n" + "\n".join(lines or ["No problems found."]))


def _print_class_counts(report: AuditReport) -> None:
    """Prints each class's count in each split, and a bar for its total."""
    by_class = list(zip(*report.counts.values(), strict=True))
    largest = max([1, *map(sum, by_class)])
    rows = []
    for name, counts in zip(report.classes[:_MOST_ROWS], by_class, strict=False):
        bar = "#" * (_LONGEST_BAR * sum(counts) // largest)
        rows.append([name, *(f"{count:,}" for count in counts), bar])
    print_table(rows, ["Class", *report.counts, ""])

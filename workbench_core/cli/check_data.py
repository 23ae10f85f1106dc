"""The command `trickbench check-data`."""

from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, Settings, Trust, experiment_from
from workbench_core.cli.backend_calls import handle_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.protocol.audit_text import (
    conclusion,
    describe_audit,
    describe_ignored,
    describe_problems,
    describe_reading,
    describe_role,
)
from workbench_core.spec.protocol.data import AuditReport, AuditRequest
from workbench_core.spec.protocol.reading import ColumnReading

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
    """Read every sample, and report how the data was read, its classes and any problems."""
    experiment = experiment_from("starter", settings, trust, {"data.source": list(sources)})
    report = handle_here(AuditRequest(experiment))
    if as_json:
        print_json(report.model_dump())
        return
    print("\n".join([*describe_reading(report.reading), *describe_audit(report)]), end="\n\n")
    if report.reading.columns:
        _print_columns(report.reading.columns)
    if report.classes:
        _print_class_counts(report)
    else:
        print_table((split, f"{count:,}") for split, count in report.splits.items())
    ignored, problems = describe_ignored(report.reading), describe_problems(report)
    lines = [f"Ignored: {line}" for line in ignored[:_MOST_ROWS]]
    lines += [f"Warning: {warning}" for warning in report.warnings]
    lines += problems[:_MOST_ROWS]
    if (
        max(len(report.classes), len(report.reading.columns), len(ignored), len(problems))
        > _MOST_ROWS
    ):
        lines.append(f"Only the first {_MOST_ROWS} of each list are shown; --json has all.")
    print("\n" + "\n".join([*lines, conclusion(report)]))


def _print_columns(columns: list[ColumnReading]) -> None:
    """Of a wide table, the columns that are not features come first, as they matter most."""
    if len(columns) > _MOST_ROWS:
        columns = sorted(columns, key=lambda column: column.role == "feature")[:_MOST_ROWS]
    rows = [(column.name, describe_role(column), column.note) for column in columns]
    print_table(rows, ["Column", "Role", "Note"])
    print()


def _print_class_counts(report: AuditReport) -> None:
    """Prints each class's count in each split, and a bar for its total."""
    by_class = list(zip(*report.counts.values(), strict=True))
    largest = max([1, *map(sum, by_class)])
    rows = []
    for name, counts in zip(report.classes[:_MOST_ROWS], by_class, strict=False):
        bar = "#" * (_LONGEST_BAR * sum(counts) // largest)
        rows.append([name, *(f"{count:,}" for count in counts), bar])
    print_table(rows, ["Class", *report.counts, ""])

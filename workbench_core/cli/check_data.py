"""`trickbench check-data`."""

from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, Settings, Trust, experiment_from
from workbench_core.cli.asking import ask_here
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.experiment.formatting import describe_audit, describe_problems

_MOST_ROWS = 40


def check_data(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="A data source; several are joined."),
    ],
    settings: Settings = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Read every sample, and report the classes, the sizes and what is wrong."""
    experiment = experiment_from("starter", settings, trust, {"data.source": sources})
    report = ask_here("audit", experiment)
    if as_json:
        print_json(report)
        return
    print("\n".join(describe_audit(report)), end="\n\n")
    counts, classes = report["counts"], report["classes"]
    totals = [sum(column[i] for column in counts.values()) for i in range(len(classes))]
    rows = [
        [name, *(f"{c[i]:,}" for c in counts.values()), "#" * (30 * totals[i] // max(*totals, 1))]
        for i, name in enumerate(classes[:_MOST_ROWS])
    ]
    if rows:
        print_table(rows, ["Class", *counts, ""])
    else:
        print_table((name, f"{count:,}") for name, count in report["splits"].items())
    lines = [f"Warning: {warning}" for warning in report["warnings"]]
    problems = describe_problems(report)
    lines += problems[:_MOST_ROWS]
    if max(len(classes), len(problems)) > _MOST_ROWS:
        lines.append(f"Only the first {_MOST_ROWS} classes and problems are shown; --json has all.")
    print("\n" + "\n".join(lines or ["No problems found."]))

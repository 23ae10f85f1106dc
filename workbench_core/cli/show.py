"""The command `trickbench show`."""

import shlex

from workbench_core.cli.arguments import AsJson, RunFile
from workbench_core.cli.output import print_json, print_table
from workbench_core.spec.experiment.formatting import describe_evidence, describe_metric
from workbench_core.spec.experiment.own_code.record import describe_code
from workbench_core.spec.experiment.watched import script_name
from workbench_core.store.run import Run, describe_score, open_run

_JSON_FIELDS = (
    "status",
    "steps",
    "classes",
    "metrics",
    "score",
    "score_note",
    "tricks",
    "warnings",
    "error",
    "environment",
    "loader",
    "skipped",
    "watched",
    "files",
    "git",
)


def show(path: RunFile, as_json: AsJson = False) -> None:
    """Print a run's status, last metrics, and whether each trick had an effect."""
    run = open_run(path)
    if as_json:
        print_json({name: getattr(run, name) for name in _JSON_FIELDS})
    else:
        print_run(run, list_files=True)


def print_run(run: Run, list_files: bool = False) -> None:
    """Prints the summary that `show` gives, and that training ends with."""
    print(f"{run.path}: {run.status} after {run.steps:,} steps")
    rows = [(name, describe_metric(name, value)) for name, value in run.metrics.items()]
    if score := describe_score(run):
        rows.append(("score", score))
    for name, trick in run.tricks.items():
        if trick["requested"]:
            effect = "worked" if trick["effective"] else "no effect"
            evidence = describe_evidence(trick["evidence"]) or "no step yet"
            rows.append((name, f"{effect}: {evidence}"))
    loader = run.loader
    if watched := run.watched:
        command = shlex.join([watched["script"], *watched["arguments"]])
        rows.append(("watched", command if watched["script"] else script_name("")))
    else:
        about_loader = [f"{loader['name']}.", loader["reason"], *loader["notes"]]
        rows.append(("loader", " ".join(about_loader)))
        if placement := loader.get("placement"):
            rows.append(("", placement))
    if run.files or run.git:
        rows.append(("code", describe_code(run.files, run.git)))
    if list_files:
        rows += [("", file) for file in run.files]
    if run.skipped["count"]:
        rows.append(("skipped", f"{run.skipped['count']:,} unreadable samples"))
    rows += [("warning", warning) for warning in run.warnings]
    if run.error:
        rows.append(("error", run.error))
    print_table(rows)

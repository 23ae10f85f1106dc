"""The command `trickbench studies`."""

import sys
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import JsonValue

from workbench_core.cli.arguments import AsJson, Trust
from workbench_core.cli.conducting import DryRun, carry_out_and_report, describe_how_to_continue
from workbench_core.cli.out_files import OutFiles, check_out_files
from workbench_core.cli.output import print_json, print_table
from workbench_core.cli.run import report_folds
from workbench_core.cli.sweep import report_sweep
from workbench_core.cli.tune import check_tuned_files, report_tuning
from workbench_core.cli.verdict import report_verdicts
from workbench_core.errors import InputError, suggest
from workbench_core.spec.experiment import user_code
from workbench_core.studies.conduct import add_seeds, resume
from workbench_core.studies.saved.files import delete_study, list_studies, load_study
from workbench_core.studies.saved.origin import Present
from workbench_core.studies.saved.question import Kind
from workbench_core.studies.saved.study import Study, UnreadableStudy

REPORTS: dict[Kind, Callable[[Study, bool, list[Path] | None], None]] = {
    "verdict": report_verdicts,
    "ablation": report_verdicts,
    "folds": report_folds,
    "tuning": report_tuning,
    "sweep": report_sweep,
    "judgement": report_verdicts,
}
"""For each kind, what prints its answer as its own command does, given `--json` and `--out`."""

_OPTIONS_OF_ACTIONS = {
    "list": (),
    "show": ("--out",),
    "resume": ("--out", "--trust", "--dry-run"),
    "add-seeds": ("--seeds", "--out", "--trust", "--dry-run"),
    "delete": (),
}


def studies(
    action: Annotated[
        str, typer.Argument(metavar="[ACTION]", help=f"One of: {', '.join(_OPTIONS_OF_ACTIONS)}.")
    ] = "list",
    study_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="The study, as the list names it.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The number of seeds to add.")
    ] = None,
    outs: OutFiles = None,
    dry_run: DryRun = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """List the saved verdicts, judgements, sweeps and other studies, or act on one."""
    given = {"--seeds": seeds, "--out": outs, "--dry-run": dry_run, "--trust": trust}
    _check_usage(action, study_id, [option for option, value in given.items() if value])
    if study_id is None:
        _print_list(as_json)
        return
    if action == "delete":
        delete_study(study_id)
        _print_list(as_json)
        return
    study = load_study(study_id)
    if study.question.kind == "tuning":
        check_tuned_files(outs)
    else:
        check_out_files(outs)
    if action == "show":
        _show(study, as_json, outs)
        return
    commands = study.question.commands
    if dry_run and (commands or (action == "resume" and not _has_cost_to_come(study))):
        raise InputError(f"The study {study.id} has no cost to state. Leave out --dry-run.")
    if trust:
        user_code.trust(study.question.python_files())
        if commands:
            commands.trust()
    carry_out = partial(add_seeds, study.id, seeds) if seeds else partial(resume, study.id)
    report = REPORTS[study.question.kind]
    carry_out_and_report(carry_out, lambda done: report(done, as_json, outs), dry_run, as_json)


def _check_usage(action: str, study_id: str | None, options: list[str]) -> None:
    if action not in _OPTIONS_OF_ACTIONS:
        raise InputError(
            f"'studies' has no action '{action}'. {suggest(action, _OPTIONS_OF_ACTIONS)}"
        )
    if action == "list" and study_id is not None:
        raise InputError(f"'studies list' takes no id. Use 'studies show {study_id}'.")
    if action != "list" and study_id is None:
        raise InputError(f"'studies {action}' needs a study's id. 'trickbench studies' lists them.")
    if action == "add-seeds" and "--seeds" not in options:
        raise InputError("Say how many seeds to add, as in --seeds 5.")
    if "--dry-run" in options and "--out" in options:
        raise InputError("--dry-run has no result for --out to save. Leave out one of the two.")
    for option in options:
        if option not in _OPTIONS_OF_ACTIONS[action]:
            raise InputError(f"'studies {action}' takes no {option}. Leave it out.")


def _has_cost_to_come(study: Study) -> bool:
    if study.question.kind == "sweep":  # Only the confirmation of its winner has one.
        return study.status == "unconfirmed"
    return study.question.kind != "tuning" and study.status != "finished"


def _show(study: Study, as_json: bool, outs: list[Path] | None) -> None:
    """The answer goes to standard output, and what limits it to standard error."""
    state = f"The study {study.id} is {study.status}."
    if study.status == "failed":
        state = f"The study {study.id} has failed. {study.error}"
    if reason := study.outdated_reason():
        state += f" It is outdated. {reason} Ask its question again to start a new one."
    elif study.can_continue:
        state += f" {describe_how_to_continue(study)}"
    if not study.has_answer:
        if study.question.commands:
            state += f"\n{study.question.commands.describe()}"
        raise InputError(f"There is no answer to show yet. {state}")
    if reason or study.status != "finished":
        print(state, file=sys.stderr)
    REPORTS[study.question.kind](study, as_json, outs)


def _print_list(as_json: bool) -> None:
    present = Present()
    entries = [_entry(study, present) for study in list_studies()]
    if as_json:
        print_json(entries)
    elif not entries:
        print("No study is saved yet. 'trickbench verdict' starts one.")
    else:
        print_table(map(_cells, entries), ("Study", "Date", "Kind", "Question", "Status", "Answer"))


def _entry(study: Study | UnreadableStudy, present: Present) -> dict[str, JsonValue]:
    entry: dict[str, JsonValue] = {
        "id": study.id,
        "kind": None,
        "status": "unreadable",
        "title": "",
        "summary": "",
        "date": study.updated,
        "folder": str(study.folder),
        "seeds": None,
        "outdated": None,
        "error": None,
    }
    if isinstance(study, UnreadableStudy):
        return entry | {"error": study.problem}
    return entry | {
        "kind": study.question.kind,
        "status": study.status,
        "title": study.title,
        "summary": study.summary,
        "seeds": study.looks[-1] if study.looks else None,
        "outdated": study.outdated_reason(present) or None,
        "error": study.error or None,
    }


def _cells(entry: dict[str, JsonValue]) -> list[str]:
    date = datetime.fromisoformat(str(entry["date"])).astimezone()
    status = f"{entry['status']}, outdated" if entry["outdated"] else entry["status"]
    answer = str(entry["error"] or entry["summary"]).partition("\n")[0]
    cells = (entry["id"], f"{date:%Y-%m-%d %H:%M}", entry["kind"], entry["title"], status, answer)
    return [str(cell or "") for cell in cells]

"""The command `trickbench sweep`, and the report that `studies show` prints of a sweep."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.conducting import Hosts
from workbench_core.cli.out_files import OutFiles, check_out_files, write_out_files
from workbench_core.cli.output import print_cells, print_json, print_table
from workbench_core.cli.progress import cancellable_progress
from workbench_core.cli.queue import (
    ClusterKind,
    Gpus,
    Memory,
    Minutes,
    Partition,
    conclude_if_ready,
    print_jobs,
    say_if_paused,
    wait_for_jobs,
)
from workbench_core.errors import Cancelled, InputError
from workbench_core.spec.protocol.sweeps import (
    DEFAULT_CONFIRMING_SEEDS,
    DEFAULT_TRIALS,
    SweepPlan,
)
from workbench_core.studies.cluster import cluster_of
from workbench_core.studies.conduct import conduct
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.listener import Listener
from workbench_core.studies.queue import list_study_jobs
from workbench_core.studies.saved.files import load_study
from workbench_core.studies.saved.question import Question, hosts_of
from workbench_core.studies.saved.study import Study
from workbench_core.studies.sweeps import wording
from workbench_core.studies.sweeps.explanation import Explanation
from workbench_core.studies.sweeps.planning import check_confirmation, check_plan, parse_space
from workbench_core.studies.sweeps.report import sweep_report
from workbench_core.studies.sweeps.study import explain_sweep, wait_for_other_confirmation


def sweep(
    name: ExperimentName = "starter",
    settings: Settings = None,
    seeds: Annotated[
        int, typer.Option(min=1, metavar="N", help="Run each setting on this many seeds.")
    ] = 1,
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,...",
            help="Try each of these values. With several keys, every combination is run.",
        ),
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=LOW..HIGH[:log]",
            help="Let Optuna choose this key's values, from a range or a list.",
        ),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of settings that a search tries.")
    ] = DEFAULT_TRIALS,
    confirm: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=1000,
            metavar="N",
            help=f"Confirm the winner on this many new seeds (default {DEFAULT_CONFIRMING_SEEDS}). "
            "0 leaves it unconfirmed.",
        ),
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Queue the runs, and do not wait for them.")
    ] = False,
    hosts: Hosts = None,
    cluster: ClusterKind = "",
    partition: Partition = "",
    minutes: Minutes = 60,
    gpus: Gpus = 1,
    memory: Memory = "",
    outs: OutFiles = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Queue runs over seeds, a grid or a search. They continue even if this command ends."""
    experiment = experiment_from(name, settings, trust)
    plan = SweepPlan(
        seeds=seeds,
        grid=parse_space(grid or []),
        search=parse_space(search or []),
        trials=trials,
        confirming_seeds=DEFAULT_CONFIRMING_SEEDS if confirm is None else confirm,
        cluster=cluster_of(cluster, partition, minutes, gpus, memory) if cluster else None,
    )
    check_confirmation(plan, confirm)
    if outs and detach:
        raise InputError(
            "With --detach there is no result to save yet. Give --out to 'trickbench studies "
            "show' once the runs have ended."
        )
    check_out_files(outs)
    check_plan(experiment, plan)
    with cancellable_progress() as progress:
        question = Question(kind="sweep", experiment=experiment, sweep=plan, hosts=hosts_of(hosts))
        study = conduct(question, Listener(progress))
    if study.status == "stopped":
        raise Cancelled("Cancelled.")
    print(f"'trickbench studies show {study.id}' explains this sweep.", file=sys.stderr)
    folder = JobFolder()
    if not detach:
        wait_for_jobs(folder, study.id)
        conclude_if_ready(study.id)
        with cancellable_progress() as progress:
            wait_for_other_confirmation(study.id, progress)
    rows = list_study_jobs(folder, study.id)
    print_jobs(folder, rows, as_json)
    explanation = explain_sweep(load_study(study.id))
    if detach or as_json:
        print("\n".join(_sentences(explanation, study.id)), file=sys.stderr)
    else:
        print()
        _print_explanation(explanation, study.id)
    _write_out_files(outs, explanation)
    if any(row.state == "failed" for row in rows):
        raise typer.Exit(1)


def report_sweep(study: Study, as_json: bool, outs: list[Path] | None) -> None:
    explanation = explain_sweep(study)
    if explanation.open_jobs:
        say_if_paused(JobFolder())
    if as_json:
        print_json(sweep_report(explanation, study).model_dump())
    else:
        _print_explanation(explanation, study.id)
    _write_out_files(outs, explanation)


def _print_explanation(explanation: Explanation, study_id: str) -> None:
    if explanation.settings:
        print_cells(wording.settings_table(explanation, as_text=True))
        print()
    if importances := wording.importance_rows(explanation):
        rows = [(name, text) for name, _, text in importances]
        print_table(rows, header=("Importance", wording.IMPORTANCE_TITLE))
        print()
    elif explanation.winner:
        print(wording.TOO_FEW_FOR_IMPORTANCE)
    print("\n".join(_sentences(explanation, study_id)))


def _sentences(explanation: Explanation, study_id: str) -> list[str]:
    sentences = [wording.describe_result(explanation), *wording.describe_caveats(explanation)]
    will_have_winner = explanation.open_jobs and explanation.plan.confirms_a_winner
    if explanation.awaits_confirmation or will_have_winner:
        sentences.append(
            f"The winner is unconfirmed until 'trickbench studies resume {study_id}' has trained "
            "it on new seeds."
        )
        if explanation.plan.cluster is not None:
            sentences.append("Run that on a node that has the device, as with srun.")
    return sentences


def _write_out_files(outs: list[Path] | None, explanation: Explanation) -> None:
    table = wording.settings_table(explanation)
    write_out_files(outs, table, lambda figures: figures.sweep_figure(explanation))

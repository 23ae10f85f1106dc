"""The command `trickbench queue`, and the waiting that `trickbench sweep` shares with it."""

import sys
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson
from workbench_core.cli.conducting import Hosts, carry_out_and_report
from workbench_core.cli.output import print_cells, print_json
from workbench_core.errors import Cancelled, InputError, suggest
from workbench_core.studies.cluster import cluster_of
from workbench_core.studies.conduct import resume
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.queue import (
    QueueRow,
    cancel,
    clear,
    follow,
    list_jobs,
    retry,
    send_to_cluster,
    send_to_hosts,
)
from workbench_core.studies.runner import dispatch
from workbench_core.studies.saved.files import list_studies
from workbench_core.studies.sweeps.study import note_end_of_jobs

_ACTIONS = ("list", "start", "wait", "pause", "cancel", "retry", "clear", "submit")
ClusterKind = Annotated[
    str,
    typer.Option(
        "--cluster",
        metavar="slurm|local",
        help="Send the jobs to SLURM through submitit. 'local' tries that out on this machine.",
    ),
]
Partition = Annotated[str, typer.Option(help="The SLURM partition to use.")]
Minutes = Annotated[int, typer.Option(min=1, help="The time limit of each SLURM job.")]
Gpus = Annotated[int, typer.Option(min=0, help="The number of GPUs for each SLURM job.")]
Memory = Annotated[
    str, typer.Option(metavar="SIZE", help="The RAM for each SLURM job, such as 16G.")
]


def queue(
    action: Annotated[
        str, typer.Argument(metavar="[ACTION]", help=f"One of: {', '.join(_ACTIONS)}.")
    ] = "list",
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="The jobs to cancel. The default is all of them."),
    ] = None,
    hosts: Hosts = None,
    cluster: ClusterKind = "slurm",
    partition: Partition = "",
    minutes: Minutes = 60,
    gpus: Gpus = 1,
    memory: Memory = "",
    as_json: AsJson = False,
) -> None:
    """Show or control the queue. Any action also restarts it after a kill or a reboot."""
    folder = JobFolder()
    if action not in _ACTIONS:
        raise InputError(f"The queue has no action '{action}'. {suggest(action, _ACTIONS)}")
    for job_id in ids or ():
        if action != "cancel" or folder.read(job_id) is None:
            raise InputError(
                f"Cannot {action} the job '{job_id}'. Only cancel takes ids, and 'trickbench "
                "queue' lists them."
            )
    if hosts and action != "submit":
        raise InputError("Only submit takes --on. It sends the waiting jobs to those hosts.")
    match action:
        case "start":
            folder.pause(False)
        case "pause":
            folder.pause(True)
        case "cancel":
            # The last job goes first, so that no runner starts one that is about to be cancelled.
            cancel(folder, ids or [job.id for job in reversed(folder.jobs()) if not job.outcome])
        case "retry":
            retry(folder)
        case "clear":
            clear(folder)
        case "submit" if hosts:
            send_to_hosts(folder, hosts)
        case "submit":
            send_to_cluster(folder, cluster_of(cluster, partition, minutes, gpus, memory))
    dispatch(folder)
    if action == "wait":
        wait_for_jobs(folder)
        saved = {study.id for study in list_studies()}
        for study_id in sorted(saved.intersection(job.study for job in folder.jobs())):
            conclude_if_ready(study_id)
    print_jobs(folder, list_jobs(folder), as_json)


def wait_for_jobs(folder: JobFolder, study_id: str = "") -> None:
    """Returns once every job has ended, or can only wait because the queue is paused."""
    last_summary = ""
    try:
        for states in follow(folder, study_id):
            summary = ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
            if "running" not in states:  # Their host may be out of reach.
                errors = [job.error for job in folder.waiting_jobs() if job.error]
                summary = ". ".join([summary, *errors[:1]])
            if summary != last_summary:
                print(summary, file=sys.stderr)
                last_summary = summary
    except KeyboardInterrupt:
        raise Cancelled("The queue continues. 'trickbench queue cancel' ends it.") from None


def conclude_if_ready(study_id: str) -> None:
    """Confirms the winner of a sweep whose jobs have ended. If it cannot, it says why."""
    try:
        if note_end_of_jobs(study_id):
            confirm = partial(resume, study_id)
            carry_out_and_report(confirm, lambda study: None, dry_run=False, as_json=True)
    except InputError as error:
        print(error, file=sys.stderr)


def say_if_paused(folder: JobFolder) -> None:
    if folder.paused:
        print("The queue is paused. 'trickbench queue start' continues it.", file=sys.stderr)


def print_jobs(folder: JobFolder, rows: list[QueueRow], as_json: bool) -> None:
    say_if_paused(folder)
    if as_json:
        print_json([asdict(row) for row in rows])
    elif not rows:
        print("The queue is empty. 'trickbench sweep' adds jobs to it.")
    else:
        metric = next((row.metric for row in rows if row.metric), "Score")
        table: list[tuple[str | None, ...]] = [("Job", "Settings", "State", metric, "Run")]
        for row in rows:
            state = f"{row.state} on {row.host}" if row.host else row.state
            table.append((row.id, row.title, state, row.score_text, row.error or row.run))
        print_cells(table)

"""The commands `trickbench sweep` and `trickbench queue`."""

import sys
import time
from dataclasses import asdict
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.output import print_cells, print_json
from workbench_core.cli.progress import cancellable_progress
from workbench_core.errors import Cancelled, InputError, suggest
from workbench_core.spec.protocol.data import DataSummaryRequest
from workbench_core.studies.cluster import Cluster, mark_ended_jobs
from workbench_core.studies.jobs import JobFolder
from workbench_core.studies.listener import Listener
from workbench_core.studies.queue import (
    QueueRow,
    assign_devices,
    cancel,
    clear,
    enqueue,
    list_jobs,
    retry,
    send_to_cluster,
)
from workbench_core.studies.runner import dispatch
from workbench_core.studies.sweep import parse_space, plan_sweep
from workbench_core.studies.trial_runner import TrialRunner

_ACTIONS = ("list", "start", "wait", "pause", "cancel", "retry", "clear", "submit")
_POLL_SECONDS = 0.5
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
        int, typer.Option(min=1, metavar="N", help="The number of runs in a search.")
    ] = 20,
    detach: Annotated[
        bool, typer.Option("--detach", help="Queue the runs, and do not wait for them.")
    ] = False,
    cluster: ClusterKind = "",
    partition: Partition = "",
    minutes: Minutes = 60,
    gpus: Gpus = 1,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Queue runs over seeds, a grid or a search. They continue even if this command ends."""
    experiment = experiment_from(name, settings, trust)
    jobs = plan_sweep(
        experiment, [], seeds, parse_space(grid or []), parse_space(search or []), trials
    )
    with cancellable_progress() as progress, TrialRunner(Listener(progress)) as runner:
        runner.ask(DataSummaryRequest(experiment))  # Bad data fails once here, and not in each job.
        assign_devices(runner, experiment, jobs)
    folder = JobFolder()
    enqueue(folder, jobs, Cluster(cluster, partition, minutes, gpus) if cluster else None)
    sweep_id = jobs[0].sweep
    if not detach:
        _wait(folder, sweep_id)
    rows = list_jobs(folder, sweep_id)
    _print_jobs(folder, rows, as_json)
    if any(row.state == "failed" for row in rows):
        raise typer.Exit(1)


def queue(
    action: Annotated[
        str, typer.Argument(metavar="[ACTION]", help=f"One of: {', '.join(_ACTIONS)}.")
    ] = "list",
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="The jobs to cancel. The default is all of them."),
    ] = None,
    cluster: ClusterKind = "slurm",
    partition: Partition = "",
    minutes: Minutes = 60,
    gpus: Gpus = 1,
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
        case "submit":
            send_to_cluster(folder, Cluster(cluster, partition, minutes, gpus))
    dispatch(folder)
    if action == "wait":
        _wait(folder, None)
    _print_jobs(folder, list_jobs(folder), as_json)


def _wait(folder: JobFolder, sweep: str | None) -> None:
    """Returns once every job has ended, or can only wait because the queue is paused."""
    last_summary = ""
    try:
        while True:
            states = [folder.state(job) for job in folder.jobs() if sweep in (None, job.sweep)]
            will_start = "waiting" in states and not folder.paused
            if not (will_start or "running" in states or "submitted" in states):
                return
            summary = ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
            if summary != last_summary:
                print(summary, file=sys.stderr)
                last_summary = summary
            dispatch(folder)
            mark_ended_jobs(folder)
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        raise Cancelled("The queue continues. 'trickbench queue cancel' ends it.") from None


def _print_jobs(folder: JobFolder, rows: list[QueueRow], as_json: bool) -> None:
    if folder.paused:
        print("The queue is paused. 'trickbench queue start' continues it.", file=sys.stderr)
    if as_json:
        print_json([asdict(row) for row in rows])
    elif not rows:
        print("The queue is empty. 'trickbench sweep' adds jobs to it.")
    else:
        metric = next((row.metric for row in rows if row.metric), "Score")
        cells = [(row.id, row.title, row.state, row.value, row.error or row.run) for row in rows]
        print_cells([("Job", "Settings", "State", metric, "Run"), *cells])

"""`trickbench sweep` and `trickbench queue`."""

import sys
import time
from typing import Annotated, Any

import typer

from workbench_core.cli.arguments import AsJson, ExperimentName, Settings, Trust, experiment_from
from workbench_core.cli.output import print_json
from workbench_core.cli.studying import laboratory, print_cells
from workbench_core.errors import Cancelled, InputError, suggest
from workbench_core.spec.experiment.changes import describe_values
from workbench_core.studies import queue as queueing
from workbench_core.studies.cluster import Cluster, reap
from workbench_core.studies.jobs import OPEN, JobFolder
from workbench_core.studies.runner import dispatch
from workbench_core.studies.sweep import parse_space, plan_sweep

_ACTIONS = ("list", "start", "wait", "pause", "cancel", "retry", "clear", "submit")
ClusterKind = Annotated[
    str,
    typer.Option("--cluster", metavar="slurm|local", help="Send the jobs there, through submitit."),
]
Partition = Annotated[str, typer.Option(help="SLURM's partition.")]
Minutes = Annotated[int, typer.Option(min=1, help="SLURM's time limit for each job.")]
Gpus = Annotated[int, typer.Option(min=0, help="SLURM's GPUs for each job.")]


def sweep(
    name: ExperimentName = "starter",
    settings: Settings = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each setting.")] = 1,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,...", help="Try every combination.")
    ] = None,
    search: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=LOW..HIGH[:log]", help="Let Optuna choose, from a range or a list."
        ),
    ] = None,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of a search.")] = 20,
    detach: Annotated[
        bool, typer.Option("--detach", help="Queue the runs, and do not wait.")
    ] = False,
    cluster: ClusterKind = "",
    partition: Partition = "",
    minutes: Minutes = 60,
    gpus: Gpus = 1,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Queue runs over seeds, a grid or a search. They go on if this command ends."""
    experiment, folder = experiment_from(name, settings, trust), JobFolder()
    spaces = parse_space(grid or []), parse_space(search or [])
    jobs = plan_sweep(experiment, [], seeds, *spaces, trials)
    with laboratory() as lab:
        lab.ask("data", experiment)
        devices = lab.ask("free_devices", experiment)
    for job in jobs:
        job.devices = job.devices or devices
    queueing.enqueue(folder, jobs, Cluster(cluster, partition, minutes, gpus) if cluster else None)
    rows = queueing.overview(folder, jobs[0].sweep) if detach else _wait(folder, jobs[0].sweep)
    _print(folder, rows, as_json)
    if any(row["state"] == "failed" for row in rows):
        raise typer.Exit(1)


def queue(
    action: Annotated[
        str, typer.Argument(metavar="[ACTION]", help=f"One of: {', '.join(_ACTIONS)}.")
    ] = "list",
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="For cancel; by default, all.")
    ] = None,
    cluster: ClusterKind = "slurm",
    partition: Partition = "",
    minutes: Minutes = 60,
    gpus: Gpus = 1,
    as_json: AsJson = False,
) -> None:
    """Show or steer the queue. Any action picks it up again after a kill or a reboot."""
    folder = JobFolder()
    if action not in _ACTIONS:
        raise InputError(f"The queue has no action '{action}'. {suggest(action, _ACTIONS)}")
    for name in ids or ():
        if action != "cancel" or folder.read(name) is None:
            raise InputError(
                f"Cannot {action} the job '{name}'. Only cancel takes ids, as 'trickbench "
                "queue' lists them."
            )
    if action in ("start", "pause"):
        folder.pause(action == "pause")
    elif action == "cancel":
        queueing.cancel(
            folder, ids or [job.id for job in reversed(folder.jobs()) if not job.outcome]
        )
    elif action == "submit":
        queueing.send_to_cluster(folder, Cluster(cluster, partition, minutes, gpus))
    elif action in ("retry", "clear"):
        getattr(queueing, action)(folder)
    dispatch(folder)
    _print(folder, _wait(folder, None) if action == "wait" else queueing.overview(folder), as_json)


def _wait(folder: JobFolder, sweep: str | None) -> list[dict[str, Any]]:
    said = ""
    try:
        while True:
            states = [folder.state(job) for job in folder.jobs() if sweep in (None, job.sweep)]
            if not any(
                state in OPEN and not (folder.paused and state == "waiting") for state in states
            ):
                return queueing.overview(folder, sweep)
            if said != (
                said := ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))
            ):
                print(said, file=sys.stderr)
            dispatch(folder)
            reap(folder)
            time.sleep(0.5)
    except KeyboardInterrupt:
        raise Cancelled("The queue goes on. 'trickbench queue cancel' ends it.") from None


def _print(folder: JobFolder, rows: list[dict[str, Any]], as_json: bool) -> None:
    if folder.paused:
        print("The queue is paused. 'trickbench queue start' lets it go on.", file=sys.stderr)
    if as_json:
        print_json(rows)
    elif not rows:
        print("The queue is empty. 'trickbench sweep' fills it.")
    else:
        metric = next((row["metric"] for row in rows if row["metric"]), "Score")
        cells = (
            [
                r["id"],
                describe_values(r["values"]) or r["name"],
                r["state"],
                r["value"],
                r["error"] or r["run"],
            ]
            for r in rows
        )
        print_cells([["Job", "Settings", "State", metric, "Run"], *cells])

"""Adds up what a study's runs will take, and refuses a study that the disk cannot hold."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from workbench_core.errors import InputError
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.formatting import describe_bytes
from workbench_core.spec.protocol.whole_runs import Cost, RunEstimate
from workbench_core.studies.whole_runs.shelf import WantedRun

_COPIES_OF_A_CHECKPOINT = 2
"""A new checkpoint is written before the last is removed, and so is the finished file."""


def add_up(
    wanted: Sequence[WantedRun],
    unknown: Sequence[WantedRun],
    estimate: Callable[[Experiment], RunEstimate | None],
    free_devices: Callable[[Experiment], int],
    timing_seconds: float,
) -> Cost:
    """`unknown` stand in for runs that are not known yet. `estimate` gives None if one fails."""
    distinct = {run.key: run for run in sorted(wanted, key=lambda run: run.timed)}
    missing = [run for run in distinct.values() if run.find() is None]
    alike: dict[tuple[str, bool], list[WantedRun]] = {}
    for run in (*missing, *unknown):
        alike.setdefault((_cost_key(run.experiment), run.timed), []).append(run)

    seconds = timing_seconds
    kept_bytes = 0
    checkpoint_bytes = 0
    for runs in alike.values():
        first = runs[0]
        each = estimate(first.experiment)
        if each is None:
            continue
        at_once = 1 if first.timed else min(free_devices(first.experiment), len(runs))
        work = sum(_share_left(run) for run in runs)
        seconds += each.warm_up_seconds + each.seconds * max(work / at_once, min(work, 1))
        kept_bytes += each.finished_bytes * len(runs)
        checkpoint_bytes = max(checkpoint_bytes, at_once * each.checkpoint_bytes)
    return Cost(
        runs=len(missing) + len(unknown),
        reused=len(distinct) - len(missing),
        seconds=seconds,
        disk_bytes=kept_bytes,
        peak_disk_bytes=kept_bytes + _COPIES_OF_A_CHECKPOINT * checkpoint_bytes,
    )


def _cost_key(experiment: Experiment) -> str:
    """Runs that differ only in these keys take equally long."""
    table = experiment.to_table()
    del table["name"], table["seed"], table["train"]["lr"]
    del table["data"]["fold"], table["data"]["split_seed"]
    return repr(table)


def _share_left(run: WantedRun) -> float:
    begun = run.read(run.path)
    if begun is None or run.timed:
        return 1
    return max(1 - begun.facts["progress"]["step"] / begun.facts["plan"]["total_steps"], 0)


def refuse_if_too_large(cost: Cost, folder: Path) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if cost.peak_disk_bytes > free:
        raise InputError(
            f"This study needs {describe_bytes(cost.peak_disk_bytes)} in {folder.parent}, which "
            f"has {describe_bytes(free)} free. Free some space, or use fewer seeds."
        )

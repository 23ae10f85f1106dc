"""Joins the process group that torchrun describes, and lets its ranks agree on what went wrong."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch
from torch import distributed

from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.libuv import avoid_libuv_if_unwanted
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import InputError, RunFailed, TrickbenchError, error_of, first_line
from workbench_core.spec.experiment.experiment import DISTRIBUTED_KEY, Experiment
from workbench_core.spec.experiment.remedies import is_out_of_memory

LOST_CONTACT = "The ranks lost contact: one has died, or the network has failed."
_CONNECTION_ERROR = re.compile(r"gloo|nccl|connection (closed|reset)|broken pipe", re.IGNORECASE)
_FAILURE_KEY = "failure"


class ProcessGroup(Ranks):
    """The ranks of a run that torchrun started. Making one waits until all have joined."""

    def __init__(self) -> None:
        avoid_libuv_if_unwanted()
        store, rank, count = next(distributed.rendezvous("env://"))
        super().__init__(rank, count, int(os.environ.get("LOCAL_RANK", 0)), joined=True)
        self._store = store
        # Beside NCCL, Gloo carries commands and counts, so that they never wait for a GPU.
        on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpus else "gloo",
            store=distributed.PrefixStore("trickbench", store),
            rank=rank,
            world_size=count,
        )

    def root_cause(self, error: Exception, explained: TrickbenchError) -> TrickbenchError:
        """Publish this rank's own failure. If it only lost contact, fetch that of another rank."""
        if _is_lost_contact(error):
            lost = RunFailed(f"{LOST_CONTACT} ({first_line(error)})")
            return self._published_failure() or lost
        text = str(explained) if self.is_main else f"Rank {self.rank}: {explained}"
        report = json.dumps([text, explained.exit_status, explained.key])
        try:
            self._store.compare_set(_FAILURE_KEY, "", report)  # The first to fail is kept.
        except RuntimeError:  # The process that hosts the store may have died.
            return explained
        return error_of(text, explained.exit_status, explained.key)

    def _published_failure(self) -> TrickbenchError | None:
        with suppress(RuntimeError):  # The process that hosts the store may have died.
            if self._store.check([_FAILURE_KEY]):
                return error_of(*json.loads(self._store.get(_FAILURE_KEY)))
        return None


def _is_lost_contact(error: Exception) -> bool:
    if isinstance(error, TrickbenchError) or is_out_of_memory(error):
        return False
    return _CONNECTION_ERROR.search(str(error)) is not None


def under_torchrun() -> bool:
    return all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))


@contextmanager
def join_ranks(stop: StopRequest) -> Iterator[Ranks]:
    """Join the process group under torchrun. Anywhere else, this process is the only rank."""
    if not under_torchrun():
        yield Ranks()
        return
    threading.Thread(target=_stop_when_orphaned, args=(os.getppid(), stop), daemon=True).start()
    try:
        group = ProcessGroup()
    except (RuntimeError, ValueError) as error:
        raise RunFailed(f"The ranks could not connect: {str(error).splitlines()[0]}") from error
    yield group
    distributed.destroy_process_group()  # Skipped after a failure: it might wait for a dead rank.


def _stop_when_orphaned(launcher_pid: int, stop: StopRequest) -> None:
    while os.getppid() == launcher_pid:
        time.sleep(0.2)
    stop.reason = "its launcher died"


def matching_ranks(experiment: Experiment, ranks: Ranks) -> Experiment:
    """Switch DDP on if torchrun started several ranks, and refuse another count than it started."""
    if not experiment.is_distributed:
        return experiment.with_values({DISTRIBUTED_KEY: True}) if ranks.count > 1 else experiment
    if experiment.ranks not in ("auto", ranks.count):
        key = f"{DISTRIBUTED_KEY}.ranks"
        raise InputError(
            f"{key} is {experiment.ranks}, but torchrun started {ranks.count}. Make them equal.",
            key,
        )
    return experiment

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
from workbench_core.backend.training.ranks import Ranks
from workbench_core.errors import InputError, RunFailed, TrickbenchError, error_of, first_line
from workbench_core.spec.catalog.trick_options import Ddp
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.remedies import is_out_of_memory

_LOST = re.compile(r"gloo|nccl|connection (closed|reset)|broken pipe", re.IGNORECASE)
LOST_CONTACT = "The ranks lost contact: one has died, or the network has failed."


class Group(Ranks):
    def __init__(self) -> None:
        store, rank, count = next(distributed.rendezvous("env://"))
        super().__init__(rank, count, int(os.environ.get("LOCAL_RANK", 0)), joined=True)
        self._store = store
        # Gloo also carries commands and counts beside NCCL, so that they wait for no GPU.
        on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpus else "gloo",
            store=distributed.PrefixStore("trickbench", store),
            rank=rank,
            world_size=count,
        )

    def blame(self, error: Exception, explained: TrickbenchError) -> TrickbenchError:
        """Tell the others of our own failure; or, if we only lost contact, fetch theirs."""
        broken = bool(_LOST.search(str(error))) and not is_out_of_memory(error)
        lost = broken and not isinstance(error, TrickbenchError)
        with suppress(RuntimeError):  # The store's host may be what died.
            if not lost:
                text = str(explained) if self.is_main else f"Rank {self.rank}: {explained}"
                report = json.dumps([text, explained.exit_status, explained.key])
                self._store.compare_set("failure", "", report)
                return error_of(*json.loads(report))
            if self._store.check(["failure"]):
                return error_of(*json.loads(self._store.get("failure")))
        return RunFailed(f"{LOST_CONTACT} ({first_line(error)})") if lost else explained


def under_torchrun() -> bool:
    return all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))


@contextmanager
def joined(stop: StopRequest) -> Iterator[Ranks]:
    if not under_torchrun():
        yield Ranks()
        return
    threading.Thread(target=_watch_launcher, args=(os.getppid(), stop), daemon=True).start()
    try:
        group = Group()
    except (RuntimeError, ValueError) as error:
        raise RunFailed(f"The ranks could not meet: {str(error).splitlines()[0]}") from error
    yield group
    distributed.destroy_process_group()  # Not after a failure: it might wait for the dead.


def _watch_launcher(launcher: int, stop: StopRequest) -> None:
    while os.getppid() == launcher:
        time.sleep(0.2)
    stop.reason = "its launcher died"


def for_ranks(experiment: Experiment, ranks: Ranks) -> Experiment:
    """Starting several ranks with torchrun is a way of switching DDP on."""
    options = experiment.tricks.get("ddp")
    if isinstance(options, Ddp) and options.ranks not in ("auto", ranks.count):
        raise InputError(
            f"tricks.ddp.ranks is {options.ranks}, but torchrun started {ranks.count}. "
            "Make them equal.",
            "tricks.ddp.ranks",
        )
    return (
        experiment.with_values({"tricks.ddp": True})
        if ranks.count > 1 and not options
        else experiment
    )

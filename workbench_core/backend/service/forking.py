"""Imports torch once, and forks a service for each request from `client.forked.ForkServer`.

It touches neither CUDA nor OpenMP, since neither survives a fork.
"""

import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from workbench_core.backend.engine.priority import lower_priority
from workbench_core.backend.service import process


def main() -> None:
    lower_priority()
    requests = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    # No fork may keep the socket open, or the client would not notice this process's death.
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    process.import_handlers()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system reaps the watchers.
    requests.send(b"ready")
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            _run_and_exit(_fork_and_watch, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_and_watch(descriptors: list[int]) -> None:
    """Only a parent learns how a process ended, so each service has one that passes it on."""
    *streams, line = descriptors
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    if pid == 0:
        os.close(line)
        _run_and_exit(_become_service, streams)
    for stream in streams:
        os.close(stream)
    client = Connection(line)
    client.send(pid)
    threading.Thread(target=_kill_when_asked, args=(client, pid), daemon=True).start()
    _, status = os.waitpid(pid, 0)
    client.send(os.waitstatus_to_exitcode(status))


def _kill_when_asked(client: Connection, pid: int) -> None:
    client.poll(None)  # This also returns if the client dies.
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def _become_service(streams: list[int]) -> None:
    """Serves requests, with these as standard input, output and error."""
    import torch

    os.setpgid(0, 0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # If some import has asked CUDA about its devices after all, no fork can use them.
    if torch.cuda._is_in_bad_fork():
        os.execv(sys.executable, [sys.executable, "-P", "-m", process.__name__])
    process.serve()


def _run_and_exit(function: Callable[[list[int]], None], descriptors: list[int]) -> NoReturn:
    """A forked process must never return into the server's loop."""
    try:
        function(descriptors)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main()

"""Services that share one import of torch, because they are forked from a process that has made it.

multiprocessing's forkserver would import the caller's script again, and outlive the study.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import IO

from workbench_core.client.child import Child, Process, child_environment
from workbench_core.client.service import Service
from workbench_core.errors import Cancelled

_POLL_SECONDS = 0.05


class ForkServer:
    """The handle on a process that forks services. It starts when the first of them does."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._requests: socket.socket
        self._lock = threading.Lock()

    def new_service(self) -> Service:
        # Windows cannot fork, and the libraries of macOS do not survive it.
        return _ForkedService(self) if sys.platform == "linux" else Service()

    def start(self) -> None:
        with self._lock:
            if self._process is not None:
                return
            self._requests, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "workbench_core.backend.service.forking"],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=child_environment(),
                    process_group=0,
                )

    def wait_until_ready(self, cancelled: Callable[[], bool]) -> None:
        """Also returns if the server has died. Its greeting is left unread, for the next caller."""
        self.start()
        while not wait([self._requests], _POLL_SECONDS):
            if cancelled():
                raise Cancelled("Cancelled.")

    def fork(self, stderr: IO[bytes]) -> Process:
        """Raises `OSError` or `EOFError` if the server has died."""
        return _ForkedProcess(self._requests, stderr)

    def close(self) -> None:
        """Ends the server. Its services are closed one by one, like any other."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._requests.close()
            self._process = None


class _ForkedService(Service):
    def __init__(self, server: ForkServer) -> None:
        super().__init__()
        self._server = server

    def start(self) -> None:
        """Starts only the server. The fork waits for the first request, since it is quick."""
        self._server.start()

    def _new_child(self, cancelled: Callable[[], bool]) -> Child:
        self._server.wait_until_ready(cancelled)
        try:
            return _ForkedChild(self._server)
        except (OSError, EOFError):
            # A new process either works, or fails as the server did and tells why.
            return super()._new_child(cancelled)


class _ForkedChild(Child):
    def __init__(self, server: ForkServer) -> None:
        self._attach(server.fork)


class _ForkedProcess:
    """Like a `Popen`, for a process that is not our child. Its own parent reports on a line."""

    def __init__(self, requests: socket.socket, stderr: IO[bytes]) -> None:
        their_input, our_input = os.pipe()
        our_output, their_output = os.pipe()
        self.stdin: IO[bytes] | None = os.fdopen(our_input, "wb")
        self.stdout: IO[bytes] | None = os.fdopen(our_output, "rb")
        self.returncode: int | None = None
        self._line, their_line = Pipe()
        descriptors = [their_input, their_output, stderr.fileno(), their_line.fileno()]
        try:
            socket.send_fds(requests, [b"."], descriptors)
        finally:
            os.close(their_input)
            os.close(their_output)
            their_line.close()
        self.pid: int = self._line.recv()

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if self.returncode is None:
            if not self._line.poll(timeout):
                raise subprocess.TimeoutExpired("service", timeout or 0)
            with self._line:
                try:
                    self.returncode = int(self._line.recv())
                except (EOFError, ConnectionError):  # Its parent was killed too.
                    self.returncode = -signal.SIGKILL
        return self.returncode

    def kill(self) -> None:
        if self.poll() is None:
            with suppress(OSError):
                self._line.send("kill")

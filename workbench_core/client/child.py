"""The parent's end of a child process: sends it messages, and explains its death."""

import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Protocol

from workbench_core.errors import Cancelled, RunFailed
from workbench_core.locations import PACKAGE
from workbench_core.spec.experiment import live
from workbench_core.spec.protocol.messages import (
    ChildMessage,
    ParentMessage,
    parse_child_message,
)

_SIGKILL = 9  # The `signal` module lacks it on Windows.


class Process(Protocol):
    """What a `Child` needs of a `subprocess.Popen`."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None
    returncode: int | None

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...

    def kill(self) -> None: ...


class Child:
    """A Python module that runs in a process of its own, with a `ParentLink` at its end."""

    def __init__(
        self, module: str, *arguments: str, environment: dict[str, str] | None = None
    ) -> None:
        self._attach(partial(_start_module, module, arguments, environment or {}))

    def _attach(self, start: Callable[[IO[bytes]], Process]) -> None:
        """`start` takes the file for standard error, and starts the process."""
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed in shut_down()
        self._process = start(self._stderr)
        self.pid = self._process.pid
        self._input_closed = False
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: ParentMessage) -> None:
        assert self._process.stdin is not None
        line = message.to_line()
        with suppress(OSError, ValueError):  # The child has died, which `receive` reports.
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def receive(self, timeout: float) -> ChildMessage | None:
        """The next message, or None after `timeout`. Raises if the child has exited."""
        was_alive = self.alive
        message = self.next_message(timeout)
        if message is not None or was_alive:
            return message
        if self._input_closed and self._process.returncode == 0:
            raise Cancelled("The work was stopped before it began.")
        raise RunFailed(self._cause_of_death())

    def next_message(self, timeout: float) -> ChildMessage | None:
        """The next message, or None after `timeout`. Unlike `receive`, it never raises."""
        if not self.alive:
            self._reader.join(1)  # Its last messages may still be in the pipe.
            timeout = 0
        with suppress(queue.Empty):
            while True:
                if message := parse_child_message(self._lines.get(timeout=timeout)):
                    return message
        return None

    def stderr_tail(self, size: int) -> str:
        """The last `size` bytes of the child's standard error."""
        length = self._stderr.seek(0, os.SEEK_END)
        self._stderr.seek(max(0, length - size))
        return self._stderr.read().decode(errors="replace")

    def close_input(self) -> None:
        """Closes the child's input. It then stops as it would if this process had died."""
        assert self._process.stdin is not None
        self._input_closed = True
        with suppress(OSError):
            self._process.stdin.close()

    def shut_down(self, timeout: float | None = None) -> None:
        """Closes the child's input, and waits up to `timeout` seconds for it to finish and exit."""
        self.close_input()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
            self._reader.join(1)
        self._stderr.close()

    def kill(self) -> None:
        self._process.kill()
        self.shut_down()

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)

    def _cause_of_death(self) -> str:
        code = self._process.wait()
        if code < 0:
            return f"The worker process died ({signal_name(-code)}).{memory_hint(-code)}"
        cause = f"The worker process exited with status {code}."
        if lines := self.stderr_tail(2000).strip().splitlines():
            cause += f" {lines[-1]}"
        return cause


def _start_module(
    module: str, arguments: Sequence[str], environment: dict[str, str], stderr: IO[bytes]
) -> Process:
    # In a process group of its own, it does not get the terminal's Ctrl-C. The parent does.
    if sys.platform == "win32":
        creation_flags, process_group = subprocess.CREATE_NEW_PROCESS_GROUP, None
    else:
        creation_flags, process_group = 0, 0
    # -P keeps the user's own files, such as a stray `random.py`, off the import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=child_environment() | environment,
        creationflags=creation_flags,
        process_group=process_group,
    )


def signal_name(number: int) -> str:
    return signal.strsignal(number) or f"signal {number}"


def memory_hint(signal_number: int) -> str:
    """A sentence to append if the signal is the one that the kernel sends when memory runs out."""
    return " The system may have run out of memory." if signal_number == _SIGKILL else ""


def child_environment() -> dict[str, str]:
    """This process's environment, changed so that a child imports this copy of the package.

    It also names the live objects that this process offers.
    """
    environment = dict(os.environ) | live.environment()
    root = str(PACKAGE.parent)
    if root not in sys.path[1:]:
        paths = filter(None, [root, os.environ.get("PYTHONPATH")])
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    return environment

"""A child Python process that speaks JSON lines, and whose death can be explained."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

from workbench_core.errors import Cancelled, RunFailed, TrickbenchError, error_of
from workbench_core.locations import PACKAGE
from workbench_core.spec.experiment import user_code


class Child:
    def __init__(
        self, module: str, *arguments: str, environment: dict[str, str] | None = None
    ) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - closed in release()
        # Its own process group, so that a terminal's Ctrl-C reaches only the parent, who decides.
        apart: dict[str, Any]
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        else:
            apart = {"process_group": 0}
        # -P keeps the user's own files, such as a stray `random.py`, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=child_environment() | (environment or {}),
            **apart,
        )
        self.pid = self._process.pid
        self._let_go = False
        self._messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, **message: Any) -> None:
        assert self._process.stdin is not None
        trust = {"trusted": list(user_code.trusted)}
        with suppress(OSError, ValueError):  # It has died, which `receive` reports.
            self._process.stdin.write(
                json.dumps(message | trust, default=os.fspath).encode() + b"\n"
            )
            self._process.stdin.flush()

    def receive(self, timeout: float) -> dict[str, Any]:
        """The next message, or {} after `timeout`. Raises the child's error, or its crash."""
        alive = self.alive
        message = self.next_message(timeout)
        if "error" in message:
            raise self.error_in(message)
        if message or alive:
            return message
        if self._let_go and self._process.returncode == 0:
            raise Cancelled("Stopped before it began.")
        raise RunFailed(self._cause_of_death())

    def next_message(self, timeout: float) -> dict[str, Any]:
        """The same, but raising nothing."""
        if not (alive := self.alive):
            self._reader.join(1)
        try:
            return self._messages.get(timeout=timeout if alive else 0)
        except queue.Empty:
            return {}

    @staticmethod
    def error_in(message: dict[str, Any]) -> TrickbenchError:
        return error_of(message["error"], message["exit_status"], message["key"])

    def last_words(self, size: int) -> str:
        """The end of its standard error."""
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - size))
        return self._stderr.read().decode(errors="replace")

    def let_go(self) -> None:
        """Close its input. It then stops as it would if this process had died."""
        assert self._process.stdin is not None
        self._let_go = True
        with suppress(OSError):
            self._process.stdin.close()

    def release(self, patience: float | None = None) -> None:
        """Let go, and wait up to `patience` seconds for it to finish what it was doing."""
        self.let_go()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
            self._reader.join(1)
        self._stderr.close()

    def kill(self) -> None:
        self._process.kill()
        self.release()

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                with suppress(ValueError):  # A line cut short by a kill.
                    self._messages.put(json.loads(line))

    def _cause_of_death(self) -> str:
        code = self._process.returncode
        if code < 0:
            name = signal.strsignal(-code) or f"signal {-code}"
            hint = " The system may have run out of memory." if code == -9 else ""
            return f"The worker process died ({name}).{hint}"
        lines = self.last_words(2000).strip().splitlines()
        return f"The worker process exited with status {code}. {lines[-1] if lines else ''}".strip()


def child_environment() -> dict[str, str]:
    """Makes sure that the child imports this very copy of the package."""
    root = str(PACKAGE.parent)
    if root in sys.path[1:]:
        return dict(os.environ)
    paths = filter(None, [root, os.environ.get("PYTHONPATH")])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}

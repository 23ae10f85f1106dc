"""Runs one command of the user's under a supervisor, and waits for it."""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress

from workbench_core.client.child import child_environment
from workbench_core.client.supervisor import Job, Outcome
from workbench_core.errors import RunFailed

_TICK_SECONDS = 0.25


def run_supervised(job: Job, tick: Callable[[], None]) -> Outcome:
    """Calls `tick` a few times a second. An error from it, or Ctrl-C, stops the command."""
    # In a session of its own, the supervisor outlives whatever kills this process, and clears up.
    supervisor = subprocess.Popen(
        [sys.executable, "-P", "-m", "workbench_core.client.supervisor"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=child_environment(),
        start_new_session=True,
    )
    assert supervisor.stdin is not None and supervisor.stdout is not None
    with supervisor.stdout as reply:
        try:
            supervisor.stdin.write(json.dumps(job).encode() + b"\n")
            supervisor.stdin.flush()
            while supervisor.poll() is None:
                tick()
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(_TICK_SECONDS)
        finally:
            supervisor.stdin.close()
            supervisor.wait()
        if supervisor.returncode != 0:
            raise RunFailed(
                f"The process that measures the command ended with status {supervisor.returncode}."
            )
        return Outcome(*json.loads(reply.read()))

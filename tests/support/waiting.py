"""Waiting for other processes."""

import time

from workbench_core import InputError, open_run


def wait_for(condition, seconds=120, explain=lambda: "timed out"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return result


def steps_of(path):
    """Returns how many steps the run has taken, or -1 while there is no run yet."""
    try:
        return open_run(path).steps
    except InputError:
        return -1

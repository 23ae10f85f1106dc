"""Sets up the processes that run the tests. pytest reads this before torch is imported."""

import gc
import os
import signal
import sys

import pytest

# Two tests run at once, so each gets one thread unless it sets `train.threads`. Threads that spin
# while they wait would starve those of the other test.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# glibc would hand freed tensors back to the system, and fault their pages in again at each step.
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))

# The window lists the hosts in the user's ssh configuration, which no test may read.
os.environ["TRICKBENCH_SSH_HOSTS"] = os.devnull

# Without cached bytecode, each process that a test starts would compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# A window's worker lowers its own priority, and would hardly run beside a busy test. Niceness ends
# at 19, so starting from 18 keeps the worker close to the tests, and still below them.
if hasattr(os, "nice"):
    os.nice(max(18 - os.nice(0), 0))

# A shell makes its background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# What the tests import lives to the end, so no garbage collection needs to walk it.
gc.disable()


def pytest_collection_finish() -> None:
    gc.freeze()
    gc.enable()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished() -> None:
    """The process that hands out the tests collects none itself."""
    gc.enable()

"""Read by pytest before anything imports torch. Tests run two at a time, and must share fairly."""

import os

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Threads that spin would starve the others.
if hasattr(os, "nice"):  # A window's workers lower their priority, which ends at 19.
    os.nice(max(18 - os.nice(0), 0))

"""Read by pytest before anything imports torch."""

import os

# Tests run two at a time, and threads that spin while they wait would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

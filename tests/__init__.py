import os

# Before torch is imported. Tests run side by side, and threads that spin as they wait would
# starve those of the other test.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

"""A process that trains keeps the memory that it frees, unless the user has said otherwise."""

import os
import platform
import subprocess
import sys

import pytest

# Each "step" fills and frees 48 MB. Prints the page faults of the last one.
STEPS = """
import resource
from workbench_core.backend.engine.process_memory import keep_freed_memory

keep_freed_memory()
for step in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    blocks = [bytearray(2**22) for _ in range(12)]
    del blocks
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def faults_in_a_step(**variables: str) -> int:
    environment = {name: value for name, value in os.environ.items() if "MALLOC" not in name}
    command = [sys.executable, "-c", STEPS]
    return int(subprocess.check_output(command, env=environment | variables))


@pytest.mark.cold_start
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc is tuned.")
def test_later_steps_fault_no_pages_unless_the_user_has_set_a_threshold():
    assert faults_in_a_step() < 10
    assert faults_in_a_step(MALLOC_TRIM_THRESHOLD_="131072") >= 10

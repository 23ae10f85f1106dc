"""A background process lowers its priority before any library has started threads."""

import subprocess
import sys


def test_the_worker_and_the_service_import_no_numpy_before_their_main_function_runs():
    program = (
        "import sys, workbench_core.backend.engine.worker, workbench_core.backend.service.process;"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

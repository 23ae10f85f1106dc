"""Which failure the user is told of, when several ranks have failed."""

import sys

import pytest
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError, ProcessFailure

from workbench_core.backend.engine import launch
from workbench_core.backend.engine.interrupts import StopRequest
from workbench_core.backend.engine.launch import cause_of_failure
from workbench_core.backend.engine.process_group import LOST_CONTACT
from workbench_core.client.child import Child
from workbench_core.errors import InputError, RunFailed
from workbench_core.spec.protocol.base import ignore_progress
from workbench_core.spec.protocol.messages import Failure

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's names of signals")
LOST = RunFailed(LOST_CONTACT)


def launcher_log(exit_codes):
    """Torch's own summary, with rank 0 as the root cause. Rank N has the process id 100 + N."""
    failures = {}
    for rank, code in enumerate(exit_codes):
        failures[rank] = ProcessFailure(rank, 100 + rank, code, error_file="")
        failures[rank].timestamp = rank
    return str(ChildFailedError("worker", failures))


@pytest.mark.parametrize(
    ("errors", "exit_codes", "killed_by_us", "start"),
    [
        ([LOST, InputError("The data is gone.")], [1, 2], [], "The data is gone."),
        ([LOST], [-9, 1], [], "Rank 0 died (Killed)"),
        ([LOST], [1, -9], [], "Rank 1 died (Killed)"),
        ([LOST], [1, -9], [101], LOST_CONTACT),
        ([LOST], [1, -15], [], LOST_CONTACT),
        ([], [3, -6], [], "Rank 0 exited with status 3"),
    ],
)
def test_the_first_failure_is_reported_and_not_its_consequences(
    errors, exit_codes, killed_by_us, start
):
    assert str(cause_of_failure(errors, launcher_log(exit_codes), killed_by_us)).startswith(start)


def test_a_launcher_that_started_no_rank_is_quoted():
    error = cause_of_failure([], "Traceback:\nOSError: no port is free\n", [])
    assert str(error) == "The launcher failed: OSError: no port is free"


def test_a_launcher_that_lives_on_after_its_ranks_have_failed_is_ended(tmp_path, monkeypatch):
    line = Failure.from_error(RunFailed("Rank 1: It broke.")).to_line()
    (tmp_path / "stuck.py").write_text(f"import os, time\nos.write(1, {line!r})\ntime.sleep(30)\n")
    monkeypatch.setattr(launch, "_GRACE_SECONDS", 0.1)
    launcher = Child("stuck", environment={"PYTHONPATH": str(tmp_path)})
    supervisor = launch._Supervisor(launcher, ignore_progress, lambda: None)
    with pytest.raises(RunFailed, match="It broke"):
        supervisor.wait_for_end(StopRequest(), lambda error: None)
    assert launcher._process.returncode != 0  # It was killed, and did not sleep to its end.

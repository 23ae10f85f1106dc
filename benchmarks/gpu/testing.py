"""Runs the tests marked `gpu`, or on a CPU their rehearsals, and records each as it ends."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpu.findings import Recorder
from gpu.supervisor import ROOT

if TYPE_CHECKING:
    from pytest import CollectReport, Session, TestReport

_MOST_WORKERS = 6
_BYTES_FOR_A_WORKER = 4 * 2**30


def run_tests(device: str, recorder: Recorder) -> None:
    import pytest

    os.chdir(ROOT)
    marker = "gpu" if device == "cuda" else "rehearsal"
    options = ["-q", "--tb=short", "-m", marker, "-n", str(_count_workers(device))]
    options += ["--continue-on-collection-errors", f"--basetemp={recorder.folder / 'tests'}"]
    options += ["-p", "no:pytest-qt", "-p", "no:cacheprovider"]
    status = pytest.main([*options, *_files_with(marker)], plugins=[_Listener(recorder)])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise SystemExit(int(status))


def _files_with(marker: str) -> list[str]:
    """Collecting any other file would take time, and might need Qt or a package of some extra."""
    files = set((ROOT / "tests" / "gpu").glob("test_*.py"))
    for file in (ROOT / "tests" / "workbench_core").rglob("test_*.py"):
        if f"mark.{marker}" in file.read_text("utf-8"):
            files.add(file)
    return [str(file) for file in sorted(files)]


def _count_workers(device: str) -> int:
    """The tests are small, so several share the GPU. Each has a CUDA context, and may compile."""
    if device == "cpu":
        return 0
    import psutil
    import torch

    memory = min(torch.cuda.mem_get_info()[0], psutil.virtual_memory().available)
    return min((os.cpu_count() or 1) // 2, memory // _BYTES_FOR_A_WORKER, _MOST_WORKERS)


class _Listener:
    """A plugin for pytest. A test counts as unfinished until it has ended."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._known: set[str] = set()

    def pytest_collection_finish(self, session: "Session") -> None:
        self.pytest_xdist_node_collection_finished(item.nodeid for item in session.items)

    def pytest_xdist_node_collection_finished(self, ids: Iterable[str]) -> None:
        for name in sorted(set(ids) - self._known):
            self._known.add(name)
            self._recorder.record(name, "unfinished")

    def pytest_collectreport(self, report: "CollectReport") -> None:
        if report.failed:
            self._recorder.record(report.nodeid, "failed", log=report.longreprtext)

    def pytest_runtest_logreport(self, report: "TestReport") -> None:
        if report.failed:
            self._recorder.record(report.nodeid, "failed", log=report.longreprtext)
        elif report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
            self._recorder.record(report.nodeid, "skipped", reason.removeprefix("Skipped: "))
        elif report.when == "call":
            self._recorder.record(report.nodeid, "passed")

"""Runs a part in a process of its own, and stops it when its time is up."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gpu.findings import Finding, Section, read_findings

ROOT = Path(__file__).resolve().parents[2]
_SECONDS_TO_DIE = 2
"""A killed process takes a moment to end."""


def run_part(arguments: list[object], seconds: float, section: Section) -> None:
    """Fills in the section, also if the part crashes or hangs."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        findings, log = Path(folder, "findings.jsonl"), Path(folder, "log")
        findings.touch()
        status = _run([*arguments, "--findings", findings], seconds, log)
        section.findings = read_findings(findings)
        output = log.read_text("utf-8", errors="replace").strip()
    section.seconds = time.monotonic() - began
    if status is None:
        text = f"It was stopped after {seconds:.0f} s. Give it longer, with --only and --minutes."
        section.findings.append(Finding("This part", "unfinished", text, output))
    elif status != 0:
        text = f"Its process ended with status {status}."
        section.findings.append(Finding("This part", "failed", text, output))


def _run(arguments: list[object], seconds: float, log: Path) -> int | None:
    """The exit status, or None if the time ran out."""
    paths = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    settings = {"PYTHONPATH": os.pathsep.join(paths), "TRICKBENCH_HOME": str(log.parent / "home")}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            _kill_with_descendants(process)


def _kill_with_descendants(process: subprocess.Popen[bytes]) -> None:
    """A process that lived on would hold the GPU, and spoil the next part's timings."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for descendant in descendants:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()
    process.wait()
    psutil.wait_procs(descendants, timeout=_SECONDS_TO_DIE)

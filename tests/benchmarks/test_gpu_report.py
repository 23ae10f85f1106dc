"""The report that proves a GPU, in its form for a CPU."""

import getpass
import importlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from tests.support.datasets import write_cifar

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def module(monkeypatch):
    """Imports one of the report's modules."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    return lambda name: importlib.import_module(f"gpu.{name}")


def make_report(folder, *arguments, **variables):
    command = [sys.executable, BENCHMARKS / "gpu_report.py", "--device", "cpu", *arguments]
    result = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    report = (folder / "gpu-report.md").read_text("utf-8")
    assert result.returncode == 0, report + result.stderr
    return report


@pytest.mark.slow
def test_the_cpu_form_runs_each_kind_of_part(tmp_path):
    parts = ["machine", "resnet18", "cifar", "amp", "channels_last", "tf32", "tests"]
    cifar = ["--cifar", write_cifar(tmp_path / "cifar")]
    report = make_report(tmp_path, "--only", *parts, *cifar, PYTEST_ADDOPTS="-k regression")
    assert f"torch {torch.__version__.partition('+')[0]}" in report
    assert float(re.search(r"Trickbench runs at ([\d.]+) of", report)[1]) > 0
    assert re.search(r"[\d.]+% of the test images are right after", report)
    assert "`amp`: **measured**" in report and "`channels_last`: **measured**" in report
    assert re.search(r"`tf32`: \*\*unavailable\*\*.*needs an NVIDIA GPU", report)
    assert "| The gpu tests | 1 passed |" in report


@pytest.mark.exhaustive
@pytest.mark.timeout(1000)
def test_the_whole_cpu_form_goes_well(tmp_path):
    report = make_report(tmp_path, "--minutes", "15")
    assert report.count("**measured**") == 5 and report.count("**unavailable**") == 2


@pytest.mark.slow
@pytest.mark.cold_start
def test_a_part_that_crashes_or_hangs_keeps_its_findings_and_leaves_no_process(module, tmp_path):
    script = tmp_path / "part.py"
    script.write_text(
        "import json, subprocess, sys, time\n"
        "sleep = f'import time; time.sleep({sys.argv[1]})'\n"
        "child = subprocess.Popen([sys.executable, '-c', sleep])\n"
        "with open(sys.argv[-1], 'a') as file:\n"
        "    print(json.dumps(['child', 'found', str(child.pid)]), end='\\n[\"cut', file=file)\n"
        "child.wait()\n"
        "raise ValueError('It broke.')\n"
    )
    crashed, hung = module("findings").Section("crashed"), module("findings").Section("hung")
    module("supervisor").run_part([script, 0], 60, crashed)
    assert crashed.summary == "1 failed" and "It broke." in crashed.findings[1].log
    module("supervisor").run_part([script, 60], 2, hung)
    assert hung.summary == "1 unfinished"
    children = [each for each in psutil.process_iter() if each.pid == int(hung.findings[0].text)]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in children)


def test_the_report_names_no_user_machine_or_home(module, monkeypatch, tmp_path):
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    monkeypatch.setattr(platform, "node", lambda: "lovelace.example.org")
    monkeypatch.setattr(Path, "home", lambda: Path("/people/a.l"))
    log = "/people/a.l/x.py, pytest-of-ada, torchinductor_ada, Lovelace, lovelace.example.org, adam"
    findings = module("findings")
    section = findings.Section("Tests", [findings.Finding("test", "failed", log=log)])
    module("document").write_report(tmp_path / "report.md", "cuda", [section])
    expected = "HOME/x.py, pytest-of-USER, torchinductor_USER, HOST, HOST, adam"
    assert expected in (tmp_path / "report.md").read_text("utf-8")


def test_the_hand_tuned_loop_really_shifts_crops_and_flips(module):
    torch.manual_seed(0)
    ramp = torch.arange(100, 132, dtype=torch.uint8)[None, None, :, None].expand(400, 32, 32, 3)
    loop = module("tuned_loop")
    shifted = loop.shift_and_flip(ramp)[:, 0, 16].int()
    assert set(shifted[:, 16].tolist()) == set(range(111, 121))
    assert set((shifted[:, 17] - shifted[:, 16]).tolist()) == {-1, 1}
    cropped = loop.crop_and_flip(ramp)[:, 0, 16]
    widths = cropped[:, -1] - cropped[:, 0]
    assert 7 < widths.abs().min() < 12 and widths.abs().max() == pytest.approx(31, abs=0.1)
    assert 150 < (widths < 0).sum() < 250

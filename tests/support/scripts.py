"""Exports runs as scripts, and lints and runs those scripts."""

import contextlib
import io
import json
import runpy
import subprocess
import sys
from unittest import mock

import numpy as np
import torch
from ruff.__main__ import find_ruff_bin

from workbench_core.backend.export.kinds import export
from workbench_core.spec.protocol.base import ignore_progress


def export_script(run, folder, kind="script"):
    """Returns the path of the script, which has passed the linter, and the export's notes."""
    script = folder / "train.py"
    notes = export(run.path, kind, script, ignore_progress).notes
    assert_lints(script)
    return script, notes


def assert_lints(script):
    rules = ["--isolated", "--no-cache", "--line-length=100", "--select=E4,E7,E9,W,F,I,B,UP,SIM"]
    result = subprocess.run(
        [find_ruff_bin(), "check", *rules, script], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "workbench_core" not in script.read_text("utf-8")


def run_script(script, launcher=None):
    """Returns the script's losses and weights. With a `launcher`, it runs in another process.

    A launcher is the list of arguments between `python` and the script, and may be empty.
    """
    folder = script.parent
    if launcher is None:
        try:
            with contextlib.chdir(folder):
                runpy.run_path(str(script), run_name="__main__")
        finally:
            torch.use_deterministic_algorithms(False)
    else:
        subprocess.run([sys.executable, *launcher, script], cwd=folder, check=True, timeout=200)
    return np.loadtxt(folder / "train-losses.txt"), torch.load(folder / "train-weights.pt")


def run_short_script(script, *arguments):
    """Runs it in this process. Returns its last line, as JSON, and its checkpoint."""
    output = io.StringIO()
    argv = [str(script), *map(str, arguments)]
    if "--workers" in script.read_text("utf-8"):
        argv += ["--workers", "0"]
    try:
        with (
            contextlib.chdir(script.parent),
            contextlib.redirect_stdout(output),
            mock.patch.object(sys, "argv", argv),
        ):
            runpy.run_path(str(script), run_name="__main__")
    finally:
        torch.use_deterministic_algorithms(False)
    scores = json.loads(output.getvalue().splitlines()[-1])
    return scores, torch.load(script.with_name("checkpoint.pt"))


def score_of_the_runs_weights(short_script, run):
    """Trains with the script, puts the run's weights into its checkpoint, and has it score them."""
    _, checkpoint = run_short_script(short_script)
    weights = {}
    for model in run.experiment.models:
        prefix = "" if model == "main" else f"{model}."
        weights |= {prefix + key: torch.tensor(value) for key, value in run.weights(model).items()}
    checkpoint |= {"model": weights, "best_weights": weights}
    torch.save(checkpoint, short_script.with_name("checkpoint.pt"))
    scores, _ = run_short_script(short_script, "--resume")  # No epoch is left to train.
    return scores

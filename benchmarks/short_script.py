"""The starter's accuracy beside its short script's: python short_script.py [SEEDS]."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import workbench_core as tb


def main(seeds: int) -> None:
    runs, scripts = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        script = folder / "train.py"
        for seed in range(seeds):
            run = tb.train("starter", {"seed": seed}, out=folder / f"{seed}.h5")
            if not script.exists():
                export = ["export", run.path, "--to", "short-script", "--out", script]
                subprocess.run([sys.executable, "-m", "workbench_core", *export], check=True)
            command = [sys.executable, script, "--seed", str(seed)]
            output = subprocess.check_output(command, cwd=folder)
            runs.append(run.metrics["val/accuracy"])
            scripts.append(json.loads(output.splitlines()[-1])["accuracy"])
            print(f"Seed {seed}: the run {runs[-1]:.2%}, the script {scripts[-1]:.2%}", flush=True)
        print(f"The script has {len(script.read_text().splitlines())} lines.")
    print(f"Means: the run {statistics.mean(runs):.2%}, the script {statistics.mean(scripts):.2%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4)

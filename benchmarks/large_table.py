"""Compares opening CSV files of a million rows and of 100,000: python large_table.py [ROUNDS]."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from rounds import python, report, report_ratio

# Lists, splits, encodes and scales the table. Its memory is how much the peak resident size grows
# over that of the process once it has imported Trickbench.
OPEN = """
import json, sys, time
from pathlib import Path
from workbench_core import load_experiment
from workbench_core.backend.data.dataset import dataset_of
from workbench_core.backend.data.preprocessing import Preprocessing
def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
experiment = load_experiment("mlp").with_values({"data.source": sys.argv[1]})
since, before = time.process_time(), peak()
Preprocessing(dataset_of(experiment))
print(json.dumps([time.process_time() - since, peak() - before]))
"""


def write_table(path: Path, rows: int, mixed: bool) -> Path:
    """Writes 19 features and a label. If `mixed`, 9 of them are not plain numbers."""
    random = np.random.default_rng(0)
    columns = {f"x{n}": pa.array(random.normal(size=rows).round(4)) for n in range(19)}
    if mixed:
        for n in range(4):
            words = pa.array([f"kind {word}" for word in range(3 + 10 * n)])
            columns[f"x{n}"] = words.take(random.integers(len(words), size=rows))
        columns["x4"] = pa.array(random.random(rows) < 0.5)
        columns["x5"] = pa.array(random.integers(10**9, 2 * 10**9, rows).astype("datetime64[s]"))
        columns["x6"] = pa.array(random.normal(size=rows).round(4), mask=random.random(rows) < 0.2)
        columns["x7"] = pc.binary_join_element_wise("$", columns["x7"].cast(pa.string()), "")
        columns["x8"] = pa.array(np.char.add("P", np.arange(rows).astype(str)))
    columns["label"] = pa.array(["yes", "no"]).take(random.integers(2, size=rows))
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 3
    for kind in ("numbers", "mixed"):
        with tempfile.TemporaryDirectory() as folder:
            files = {
                f"{rows:,} rows": write_table(Path(folder, f"{rows}.csv"), rows, kind == "mixed")
                for rows in (1_000_000, 100_000)
            }
            measured = {
                name: [json.loads(python("-c", OPEN, file)) for _ in range(rounds)]
                for name, file in files.items()
            }
        for position, unit in enumerate(("CPU seconds", "MiB")):
            results = {name: [each[position] for each in runs] for name, runs in measured.items()}
            for name, values in results.items():
                report(f"{kind}, {name}, {unit}", values)
            report_ratio(results, *results)


if __name__ == "__main__":
    main()

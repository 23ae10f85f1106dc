"""Compares starting a run on 100,000 files and on 10,000: python listing.py [ROUNDS]."""

import io
import json
import sys
import tempfile
from pathlib import Path

from PIL import Image
from rounds import Rounds, alternate, python, report, report_ratio

# Times a run of one step, without the imports. Its memory is how much the peak resident size
# grows over that of the same run on 1,000 files, which goes first.
START = """
import json, resource, sys, tempfile, time
from pathlib import Path
from workbench_core import load_experiment
from workbench_core.backend.engine.session import Session
def start(source):
    settings = {"data.source": source, "train.steps": 1, "data.validation": 0}
    with tempfile.TemporaryDirectory() as folder:
        since = time.perf_counter()
        Session(Path(folder, "run.h5")).start(load_experiment().with_values(settings))
    return time.perf_counter() - since, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
_, before = start(sys.argv[1])
seconds, after = start(sys.argv[2])
print(json.dumps([seconds, (after - before) / 1024]))
"""


def write_classes(folder: Path, count: int) -> Path:
    """Writes `count` copies of a small JPEG into ten class folders."""
    encoded = io.BytesIO()
    Image.effect_noise((32, 32), 50).convert("RGB").save(encoded, "JPEG")
    for label in range(10):
        parent = folder / str(count) / f"class{label}"
        parent.mkdir(parents=True)
        for number in range(count // 10):
            (parent / f"{number:06}.jpg").write_bytes(encoded.getvalue())
    return folder / str(count)


with tempfile.TemporaryDirectory() as scratch:
    few = write_classes(Path(scratch), 1000)
    folders = {
        f"{count:,} files": write_classes(Path(scratch), count) for count in (100_000, 10_000)
    }
    memory: Rounds = {name: [] for name in folders}

    def seconds(name: str) -> float:
        taken, grown = json.loads(python("-c", START, few, folders[name]))
        memory[name].append(grown)
        return taken

    arms = {name: lambda name=name: seconds(name) for name in folders}
    times = alternate(arms, int(sys.argv[1]) if len(sys.argv) > 1 else 3)
for unit, results in (("seconds", times), ("MiB", memory)):
    for title, values in results.items():
        report(f"{title}, {unit}", values)
    report_ratio(results, *folders)

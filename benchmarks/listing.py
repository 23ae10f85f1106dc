"""The cost of starting a run on 100,000 files beside 10,000: python listing.py."""

import io
import json
import sys
import tempfile
from pathlib import Path

from PIL import Image
from rounds import Rounds, alternate, python, report, report_ratio

# From after the imports until a run of one step has been written. Memory is the growth of
# the peak resident size over that of the same run on 1,000 files, made just before.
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


def make(folder: Path, count: int) -> Path:
    encoded = io.BytesIO()
    Image.effect_noise((32, 32), 50).convert("RGB").save(encoded, "JPEG")
    for label in range(10):
        (parent := folder / str(count) / f"class{label}").mkdir(parents=True)
        for number in range(count // 10):
            (parent / f"{number:06}.jpg").write_bytes(encoded.getvalue())
    return folder / str(count)


with tempfile.TemporaryDirectory() as scratch:
    few = make(Path(scratch), 1000)
    folders = {f"{count:,} files": make(Path(scratch), count) for count in (100_000, 10_000)}
    memory: Rounds = {name: [] for name in folders}

    def seconds(name: str) -> float:
        taken, grown = json.loads(python("-c", START, few, folders[name]))
        memory[name].append(grown)
        return taken

    arms = {name: lambda name=name: seconds(name) for name in folders}
    times = alternate(arms, int(sys.argv[1]) if sys.argv[1:] else 3)
for unit, results in (("seconds", times), ("MiB", memory)):
    for title, values in results.items():
        report(f"{title}, {unit}", values)
    report_ratio(results, *folders)

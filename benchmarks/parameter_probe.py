"""The share of a run's time that measuring its weights, gradients and updates takes.

Usage: python benchmarks/parameter_probe.py [TEMPLATE] [RUN.h5]

It trains on one thread, and counts that thread's CPU time, so a busy machine changes little.
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench_core.backend.engine.loop import Loop
from workbench_core.backend.engine.session import Session
from workbench_core.backend.probes.parameters import ParameterProbe
from workbench_core.spec.experiment.files import load_template

PROBE_METHODS = ("before_update", "read_gradients", "after_update", "rows")
seconds: dict[str, float] = {}
calls: Counter[str] = Counter()


def time_method(owner: type, name: str) -> None:
    method: Callable[..., Any] = getattr(owner, name)

    def timed(*args: Any, **kwargs: Any) -> Any:
        start = time.thread_time()
        result = method(*args, **kwargs)
        seconds[name] = seconds.get(name, 0) + time.thread_time() - start
        calls[name] += 1
        return result

    setattr(owner, name, timed)


def main(template: str = "starter", out: str = "") -> None:
    time_method(Loop, "run")
    for name in PROBE_METHODS:
        time_method(ParameterProbe, name)
    experiment = load_template(template).with_values({"train.threads": 1, "train.device": "cpu"})
    with tempfile.TemporaryDirectory() as folder:
        Session(Path(out) if out else Path(folder, "run.h5")).start(experiment)
    probing = sum(seconds[name] for name in PROBE_METHODS)
    print(
        f"{calls['rows']} probes took {1000 * probing:.0f} ms of {seconds['run']:.1f} s, "
        f"which is {probing / seconds['run']:.2%}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])

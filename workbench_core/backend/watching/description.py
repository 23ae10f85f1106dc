"""The facts that a watched run begins with, in place of an experiment and its plan."""

import math
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from torch import nn

from workbench_core.backend.probes.machine import describe_machine
from workbench_core.backend.watching.models import device_of
from workbench_core.backend.watching.pictures import LEGEND
from workbench_core.spec.experiment.experiment import dump_toml
from workbench_core.spec.experiment.watched import SCRIPT_KEY, WatchedScript, script_name
from workbench_core.spec.protocol.facts import RunEnvironment
from workbench_core.spec.protocol.plan import LoaderChoice, Plan


def this_script(model: nn.Module) -> WatchedScript:
    file = getattr(sys.modules["__main__"], "__file__", None)
    return WatchedScript(
        script=str(Path(file).absolute()) if file else "",
        arguments=sys.argv[1:] if file else [],
        model=type(model).__name__,
    )


def default_name(watched: WatchedScript) -> str:
    if watched["script"]:
        return f"{watched['model']} in {script_name(watched['script'])}"
    return watched["model"]


def settings_text(name: str, watched: WatchedScript, settings: Mapping[str, object] | None) -> str:
    """The TOML that stands in the run's `experiment`. It holds only what is known to be true."""
    table: dict[str, object] = {"name": name, SCRIPT_KEY: script_name(watched["script"])}
    if settings is None and watched["arguments"]:
        table["arguments"] = shlex.join(watched["arguments"])
    table["model"] = {"source": watched["model"]}
    if settings:
        table["settings"] = dict(_flattened(settings))
    return dump_toml(table)


def _flattened(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif type(value) in (bool, int) or (isinstance(value, float) and math.isfinite(value)):
            yield f"{prefix}{key}", value
        elif value is not None:
            yield f"{prefix}{key}", str(value)


def environment_of(model: nn.Module) -> RunEnvironment:
    return {**describe_machine(device_of(model)), "data_fingerprint": ""}


def plan_of(main_metric: str, total_steps: int) -> Plan:
    """What is not known is empty, or 0."""
    return Plan(
        choices={},
        input_shape=(),
        classes=[],
        scaling=None,
        samples={},
        loader=LoaderChoice(name="own", reason="The script loads its own data.", notes=[]),
        steps_per_epoch=0,
        total_steps=total_steps,
        legend=LEGEND,
        main_metric=main_metric,
    )

"""Turns seeds, a grid and a search into jobs."""

import math
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from workbench_core.client.library import summarise
from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_value
from workbench_core.store.run import new_run_path
from workbench_core.studies.jobs import Job, JobFolder

MOST_JOBS = 5000
Space = dict[str, list[Any] | dict[str, Any]]
"""For each key its values, or a range with `low`, `high` and `log`."""


def parse_space(lines: Iterable[str]) -> Space:
    """From `KEY=A,B,C`, `KEY=LOW..HIGH` and `KEY=LOW..HIGH:log`."""
    space: Space = {}
    for line in filter(str.strip, lines):
        key, equals, text = (part.strip() for part in line.partition("="))
        if not (key and equals and text):
            raise InputError(
                f"'{line}' is not KEY=VALUES. Write train.lr=0.01,0.001 or train.lr=1e-4..1e-1:log."
            )
        if key in space:
            raise InputError(f"{key} is varied twice. Give all its values on one line.", key)
        if match := re.fullmatch(r"(-?[\d.][^,:]*?)\s*\.\.\s*([^,:]+?)\s*(:\s*log)?", text):
            low, high, log = parse_value(match[1]), parse_value(match[2]), bool(match[3])
            numbers = all(type(end) in (int, float) and math.isfinite(end) for end in (low, high))
            if not numbers or low >= high or (log and low <= 0):
                raise InputError(
                    f"'{line}' needs two rising numbers, above 0 for a log range.", key
                )
            space[key] = {"low": low, "high": high, "log": log}
        else:
            listed = parse_value(
                text if text.startswith("[") and text.count("[") == 1 else f"[{text}]"
            )
            space[key] = (
                listed
                if isinstance(listed, list) and listed
                else [parse_value(each.strip()) for each in text.split(",")]
            )
    return space


def plan_sweep(
    experiment: Experiment,
    devices: list[str],
    seeds: int = 1,
    grid: Space | None = None,
    search: Space | None = None,
    trials: int = 20,
) -> list[Job]:
    """Every value is checked now, and not when its turn comes. `devices` are those it may use."""
    grid, search = dict(grid or {}), dict(search or {})
    if twice := sorted(
        grid.keys() & search.keys() | {"seed"} & {*grid, *search}
        if seeds > 1
        else grid.keys() & search.keys()
    ):
        raise InputError(f"{twice[0]} is varied twice. Vary it in one place.", twice[0])
    for key, values in grid.items():
        if not isinstance(values, list):
            raise InputError(
                f"A grid takes a list of values for {key}, and a range belongs in a search.", key
            )
    if seeds > 1:
        grid["seed"] = [(experiment.seed + n) % 2**31 for n in range(min(seeds, MOST_JOBS + 1))]
    if (count := math.prod(map(len, grid.values())) * (trials if search else 1)) > MOST_JOBS:
        raise InputError(f"That is {count:,} runs. Keep a sweep to {MOST_JOBS:,}.")
    if search:
        _optuna()
    for key, values in search.items():
        for value in values if isinstance(values, list) else (values["low"], values["high"]):
            experiment.with_values({key: value})
        if isinstance(values, dict) and _takes_fractions(experiment, key, values):
            search[key] = values | {"low": float(values["low"]), "high": float(values["high"])}
    sweep, table = JobFolder.new_id(), experiment.to_table()
    jobs: list[Job] = []
    stem = new_run_path(user_folder("runs"), experiment.name).with_suffix("")
    for point in product(*grid.values()):
        values = dict(zip(grid, point, strict=True))
        varied = experiment.with_values(values)
        if user_code.untrusted(varied.python_files()):
            raise InputError(
                "The experiment names Python code, which runs only once you trust it. Pass --trust."
            )
        for _ in range(trials if search else 1):
            out, where = (
                f"{stem}-{sweep[-4:]}-{len(jobs) + 1}.h5",
                [_numbered(varied.train.device)] * ("train.device" in grid),
            )
            jobs.append(
                Job(
                    f"{sweep}-{len(jobs):04}",
                    sweep,
                    table,
                    dict(values),
                    out,
                    where or devices,
                    list(user_code.trusted),
                    dict(search),
                )
            )
    return jobs


def _numbered(device: str) -> str:
    """Two names for one device would give it two runners."""
    return "cuda:0" if device == "cuda" else device


def _takes_fractions(experiment: Experiment, key: str, span: dict[str, Any]) -> bool:
    """So that 0..1 for a rate means more than its two ends."""
    try:
        experiment.with_values({key: span["low"] + (span["high"] - span["low"]) / math.pi})
    except InputError:
        return False
    return True


def suggest(job: Job, others: Iterable[Job]) -> dict[str, Any]:
    """By Optuna's TPE, from the finished jobs of its sweep that share its place in the grid.

    The study is rebuilt from their runs each time, so there is no state of its own to lose.
    """
    optuna = _optuna()
    kinds = optuna.distributions
    space = {
        key: kinds.CategoricalDistribution(range(len(values)))
        if isinstance(values, list)
        else (
            kinds.IntDistribution
            if type(values["low"]) is type(values["high"]) is int
            else kinds.FloatDistribution
        )(**values)
        for key, values in job.search.items()
    }
    experiment = Experiment.from_table(job.experiment)
    direction = "maximize" if TASKS.get(experiment.task).higher_is_better else "minimize"
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=5, seed=(experiment.seed + int(job.id[-4:])) % 2**31
    )
    study = optuna.create_study(direction=direction, sampler=sampler)
    for other in others:
        alike = other.sweep == job.sweep and all(
            other.values[k] == v for k, v in job.values.items()
        )
        if (
            alike
            and other.outcome == "finished"
            and (score := summarise(Path(other.out)).value) is not None
        ):
            chosen = {
                k: v.index(other.values[k]) if isinstance(v, list) else other.values[k]
                for k, v in job.search.items()
            }
            study.add_trial(
                optuna.trial.create_trial(params=chosen, distributions=space, value=score)
            )
    asked = study.ask(space).params
    return {
        key: values[asked[key]] if isinstance(values, list) else asked[key]
        for key, values in job.search.items()
    }


def _optuna() -> Any:
    try:
        import optuna
    except ImportError:
        raise InputError(
            "A search needs Optuna. Install Trickbench with its 'search' extra."
        ) from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna

"""Turns seeds, a grid and a search into jobs for the queue."""

import math
import re
from collections.abc import Iterable
from itertools import product

from pydantic import JsonValue

from workbench_core.errors import InputError
from workbench_core.locations import user_folder
from workbench_core.spec.experiment import live, user_code
from workbench_core.spec.experiment.choosing import chooses_on_validation
from workbench_core.spec.experiment.experiment import Experiment
from workbench_core.spec.experiment.files import parse_value
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.protocol.sweeps import Range, Space, SweepPlan
from workbench_core.store.earlier_runs import code_to_trust
from workbench_core.store.run import new_run_path
from workbench_core.store.sample_scores import Part
from workbench_core.studies.jobs import Job, JobFolder, with_index
from workbench_core.studies.search import import_optuna

MOST_JOBS = 5000
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[\]]*\])")
_RANGE = re.compile(r"(?P<low>-?[\d.][^,:]*?)\s*\.\.\s*(?P<high>[^,:]+?)\s*(?P<log>:\s*log)?")


def parse_space(lines: Iterable[str]) -> Space:
    """Reads lines of the forms `KEY=A,B,C`, `KEY=LOW..HIGH` and `KEY=LOW..HIGH:log`."""
    space: Space = {}
    for line in filter(str.strip, lines):
        key, equals, text = (part.strip() for part in line.partition("="))
        if not (key and equals and text):
            raise InputError(
                f"'{line}' is not KEY=VALUES. Write train.lr=0.01,0.001 or train.lr=1e-4..1e-1:log."
            )
        if key in space:
            raise InputError(f"{key} is varied twice. Give all its values on one line.", key)
        if match := _RANGE.fullmatch(text):
            space[key] = _parse_range(match, line, key)
        else:
            space[key] = _parse_list(text)
    return space


def _parse_range(match: re.Match[str], line: str, key: str) -> Range:
    low = parse_value(match["low"])
    high = parse_value(match["high"])
    log = bool(match["log"])
    are_numbers = all(type(end) in (int, float) and math.isfinite(end) for end in (low, high))
    if not are_numbers or low >= high or (log and low <= 0):
        raise InputError(f"'{line}' needs two rising numbers, above 0 for a log range.", key)
    return Range(low, high, log)


def _parse_list(text: str) -> list[JsonValue]:
    """Reads a TOML array whose brackets are optional, or else words between commas."""
    values = parse_value(text)
    if isinstance(values, list) and values:
        holds_lists = any(isinstance(value, list) for value in values)
        if holds_lists or text.count("[") == 1:
            return values
    values = parse_value(f"[{text}]")
    if isinstance(values, list) and values:
        return values
    return [parse_value(word.strip()) for word in _COMMA_OUTSIDE_BRACKETS.split(text)]


def check_plan(experiment: Experiment, plan: SweepPlan) -> None:
    """Raises `InputError` if the sweep could not be queued."""
    plan_sweep(experiment, plan, study="")


def check_confirmation(plan: SweepPlan, confirm: int | None) -> None:
    """`confirm` is the number of confirming seeds, if the user has asked for one."""
    if confirm and not plan.varied_keys:
        raise InputError("A sweep over seeds alone has no winner to confirm. Leave out --confirm.")


def plan_sweep(experiment: Experiment, plan: SweepPlan, study: str) -> list[Job]:
    """Makes a job for each point of the grid, each trial of the search and each seed.

    Every value is checked now, rather than when its job starts. Unless the grid varies the device,
    `queue.assign_devices` must fill in the jobs' devices.
    """
    _refuse_keys_varied_twice(plan.grid, plan.search, plan.seeds)
    if "data.hold_back" in plan.grid | plan.search:
        raise InputError(
            "A sweep sets data.hold_back itself, for the runs that need it. Leave it out.",
            "data.hold_back",
        )
    axes = _grid_axes(experiment, plan.grid, plan.seeds)
    seeds = [{"seed": seed} for seed in axes.pop("seed")] if "seed" in axes else [{}]
    trials = range(plan.trials) if plan.search else [None]
    count = math.prod(map(len, axes.values())) * len(trials) * len(seeds)
    if count > MOST_JOBS:
        raise InputError(f"That is {count:,} runs. Keep a sweep to {MOST_JOBS:,}.")
    if plan.search:
        import_optuna()
    search = {key: _checked_choices(experiment, key, each) for key, each in plan.search.items()}
    for seed in seeds:
        experiment.with_values(seed)

    live_lock = _live_lock(experiment, plan)
    sweep = JobFolder.new_id(study)
    table = experiment.to_table()
    stem = new_run_path(user_folder("runs"), experiment.name).with_suffix("")
    jobs: list[Job] = []
    for point in product(*axes.values()):
        values = dict(zip(axes, point, strict=True))
        varied = experiment.with_values(values)
        if user_code.untrusted(code_to_trust(varied)):
            raise InputError(
                "The experiment names Python code, which runs only once you trust it. Pass --trust."
            )
        part = _compared_part(plan, varied)
        for trial, seed in product(trials, seeds):
            job = Job(
                id=f"{sweep}-{len(jobs):04}",
                sweep=sweep,
                experiment=table,
                values=values | seed,
                out=f"{stem}-{sweep[-4:]}-{len(jobs) + 1}.h5",
                devices=[with_index(varied.train.device)] if "train.device" in axes else [],
                trusted=list(user_code.trusted),
                search=dict(search),
                study=study,
                trial=trial,
                part=part,
                live_lock=live_lock,
            )
            jobs.append(job)
    return jobs


def _live_lock(experiment: Experiment, plan: SweepPlan) -> str:
    """The lock that is held for as long as the experiment's live objects are on offer, if any."""
    sources = list(live_sources(experiment).values())
    if not sources:
        return ""
    files = live.handed_over()
    if not files.keys() >= set(sources):
        raise live.unavailable(sources)
    if plan.cluster is not None:
        raise InputError("Live objects cannot be sent to a cluster. Put them in Python files.")
    return str(files[sources[0]].with_name(live.LOCK))


def _compared_part(plan: SweepPlan, experiment: Experiment) -> Part:
    """A sweep over seeds alone chooses nothing, so it reports on all that its runs left unused."""
    if plan.varied_keys:
        return "choosing"
    # Such a sweep may still give its search a key with a single value.
    fixed = {key: each[0] for key, each in plan.search.items() if isinstance(each, list)}
    return "held_back" if chooses_on_validation(experiment.with_values(fixed)) else "all"


def _refuse_keys_varied_twice(grid: Space, search: Space, seeds: int) -> None:
    twice = grid.keys() & search.keys()
    if seeds > 1 and ("seed" in grid or "seed" in search):
        twice.add("seed")
    if twice:
        key = min(twice)
        raise InputError(f"{key} is varied twice. Vary it in one place.", key)


def _grid_axes(experiment: Experiment, grid: Space, seeds: int) -> dict[str, list[JsonValue]]:
    """The values of each key of the grid, with the seeds as one more key."""
    axes = {}
    for key, values in grid.items():
        if isinstance(values, Range):
            raise InputError(
                f"A grid takes a list of values for {key}, and a range belongs in a search.", key
            )
        axes[key] = values
    if seeds > 1:
        offsets = range(min(seeds, MOST_JOBS + 1))  # One too many is enough to be refused.
        axes["seed"] = [(experiment.seed + offset) % 2**31 for offset in offsets]
    return axes


def _checked_choices(
    experiment: Experiment, key: str, choices: list[JsonValue] | Range
) -> list[JsonValue] | Range:
    """Raises `InputError` for a value that the key cannot take.

    Where the key takes fractions, a range gets float ends, so that 0..1 means more than 0 and 1.
    """
    if not isinstance(choices, Range):
        for value in choices:
            experiment.with_values({key: value})
        return choices
    experiment.with_values({key: choices.low})
    experiment.with_values({key: choices.high})
    never_whole = choices.low + (choices.high - choices.low) / math.pi
    try:
        experiment.with_values({key: never_whole})
    except InputError:
        return choices
    return Range(float(choices.low), float(choices.high), choices.log)

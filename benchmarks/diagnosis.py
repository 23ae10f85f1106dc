"""Measures the diagnosis: python diagnosis.py FOLDER {broken,healthy} [--seeds 0 1 2]

`broken` trains experiments that each have a planted fault. It checks that the first finding names
the fault, and tries that finding's fix as the window would. `healthy` trains every template, and
checks that no problem is reported, at the end or at any twentieth of the way there.

The runs stay in FOLDER and are reused, so a change to the rules can be checked without training.
"""

import argparse
import hashlib
import json
import sys
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.broken_experiments import Broken, broken_experiments
from workbench_core import Experiment, Run, RunFailed, load_experiment, open_run
from workbench_core.backend.engine.session import Session
from workbench_core.diagnosis.diagnose import diagnose
from workbench_core.diagnosis.finding import Finding
from workbench_core.spec.catalog.bundled import templates
from workbench_core.spec.catalog.tasks import TASKS
from workbench_core.spec.experiment import user_code
from workbench_core.spec.experiment.records import STEP_PARTS
from workbench_core.store.run import read_contents
from workbench_core.studies.branch import make_branch

CHANGED = {
    "cifar-speedrun": {"data.source": "fashion-mini", "train.epochs": 2, "train.batch_size": 250}
}
"""This template needs a download and a GPU, so it is shortened and given bundled data."""
MOMENTS = 20


def trained(path: Path, experiment: Experiment, seed: int) -> Run:
    if not path.exists():
        user_code.trust(experiment.python_files())
        with suppress(RunFailed):
            Session(path).start(experiment.with_values({"seed": seed, "train.threads": 1}))
    return open_run(path)


def with_fix(run: Run, finding: Finding) -> Run:
    """A branch from before the trouble, or a new run if the fix cannot be made part-way."""
    digest = hashlib.sha256(json.dumps([finding.fix, finding.branch_step]).encode()).hexdigest()
    path = run.path.with_name(f"fixed-{run.path.stem.removeprefix('broken-')}-{digest[:8]}.h5")
    if finding.branch_step is None:
        return trained(path, run.experiment.with_values(finding.fix), run.experiment.seed)
    if not path.exists():
        make_branch(run.path, finding.branch_step, finding.fix, path)
        with suppress(RunFailed):
            Session(path).resume()
    return open_run(path)


def step_milliseconds(run: Run) -> float:
    """The mean time of a step over the whole run, in which a cache must also be filled."""
    timing = read_contents(run.path).tables["timing"]
    counts = timing["step"] - [0, *timing["step"][:-1]]
    return 1000 * sum((timing[part] * counts).sum() for part in STEP_PARTS) / counts.sum()


def compare(run: Run, fixed: Run, cause: str) -> tuple[bool, str]:
    """Whether the fix has helped, and the figures before and after it."""
    if cause == "loader_bound":
        before, after = step_milliseconds(run), step_milliseconds(fixed)
        return after < before, f"{before:.1f} to {after:.1f} ms a step"
    if fixed.status != "finished" or fixed.score is None:
        return False, "the fixed run failed"
    if run.status != "finished" or run.score is None:
        return True, f"failed to {fixed.score:.3f}"
    sign = 1 if TASKS.get(run.experiment.task).higher_is_better else -1
    return sign * (fixed.score - run.score) > 0, f"{run.score:.3f} to {fixed.score:.3f}"


def measure_broken(folder: Path, case: Broken, seed: int) -> tuple[bool, bool]:
    """Whether the first finding names the cause, and whether it does and its fix helps."""
    run = trained(folder / f"broken-{case.name}-{seed}.h5", case.experiment, seed)
    findings = diagnose(read_contents(run.path))
    is_named = bool(findings) and findings[0].kind == case.cause
    helps, figures = False, "no fix"
    if findings and findings[0].fix:
        helps, figures = compare(run, with_fix(run, findings[0]), case.cause)
    kinds = ", ".join(finding.kind for finding in findings) or "nothing"
    outcome = "" if is_named and helps else "MISSED" if not is_named else "NOT MENDED"
    print(f"| {case.name} | {seed} | {case.cause} | {kinds} | {figures} | {outcome} |", flush=True)
    return is_named, is_named and helps


def print_broken(folder: Path, seeds: list[int]) -> None:
    print("| Experiment | Seed | Planted | Found | With the fix | |")
    for seed in seeds:
        results = [measure_broken(folder, case, seed) for case in broken_experiments(folder)]
        named, mended = map(sum, zip(*results, strict=True))
        print(f"Seed {seed}: of {len(results)}, {named} named, and {mended} of those improved.")


def print_healthy(folder: Path, seeds: list[int], names: list[str]) -> None:
    print("| Template | Seed | Score | Problems, at any moment | Advice, at the end |")
    called_broken = advised = 0
    for seed in seeds:
        for name in names:
            template = load_experiment(name).with_values(CHANGED.get(name, {}))
            run = trained(folder / f"healthy-{name}-{seed}.h5", template, seed)
            contents, experiment = read_contents(run.path), run.experiment
            problems = set()
            for moment in range(1, MOMENTS + 1):
                findings = diagnose(contents.until(run.steps * moment // MOMENTS), experiment)
                problems |= {finding.kind for finding in findings if finding.is_problem}
            advice = [finding.kind for finding in findings if not finding.is_problem]
            called_broken += bool(problems)
            advised += bool(advice)
            cells = (name, seed, f"{run.score:.3f}", ", ".join(problems), ", ".join(advice))
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"Of {len(seeds) * len(names)} runs, {called_broken} called broken, {advised} advised.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("suite", choices=("broken", "healthy"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--templates", nargs="+", default=list(templates()))
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.suite == "broken":
        print_broken(folder, arguments.seeds)
    else:
        print_healthy(folder, arguments.seeds, arguments.templates)


if __name__ == "__main__":
    main()

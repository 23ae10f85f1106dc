"""`trickbench lessons`, `lesson`, `make-lesson` and `attach-run`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench_core.cli.arguments import AsJson, RunFile, Trust, run_experiment
from workbench_core.cli.output import print_json, print_table
from workbench_core.errors import Cancelled, InputError, suggest
from workbench_core.lessons import making
from workbench_core.lessons.files import describe_files, load_lesson, save_lesson
from workbench_core.lessons.lesson import SIDES, Lesson
from workbench_core.lessons.result import Result
from workbench_core.lessons.runner import LessonRunner
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment import user_code
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run import open_run, read_contents

Out = Annotated[Path, typer.Option(metavar="FILE.lesson", help="The new lesson file.")]


def lessons(as_json: AsJson = False) -> None:
    """List the bundled lessons."""
    rows = [
        {"number": number, "name": name, "title": load_lesson(path).title}
        for number, (name, path) in enumerate(bundled.lessons().items(), 1)
    ]
    print_json(rows) if as_json else print_table([str(v) for v in row.values()] for row in rows)


def lesson(
    names: Annotated[
        list[str],
        typer.Argument(metavar="LESSON...", help="Files, bundled names or numbers, or all."),
    ],
    seeds: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Races a round.")] = 1,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cut each run to this.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if a claim fails.")] = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Run lessons without a window, and print what was measured."""
    chosen = [
        load_lesson(name) for name in (bundled.lessons().values() if names == ["all"] else names)
    ]
    user_code.trust(file for each in chosen for file in each.python_files() if trust)
    reports = []
    try:
        with LessonRunner() as track:
            for each in chosen:
                reports += _give(track, each, seeds, steps, as_json)
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None
    if as_json:
        print_json(reports)
    if check:
        failed = [
            f"{r['lesson']}, round {r['round']}, seed {r['seed']}"
            for r in reports
            if not r["as_claimed"]
        ]
        print(
            f"{len(reports) - len(failed)} of {len(reports)} came out as claimed.",
            *failed,
            sep="\n",
            file=sys.stderr,
        )
        raise typer.Exit(int(bool(failed)))


def _give(
    track: LessonRunner, lesson: Lesson, seeds: int, steps: int | None, quiet: bool
) -> list[dict[str, Any]]:
    def say(*lines: str) -> None:
        print(
            *filter(None, lines), "", sep="\n", file=sys.stderr if quiet else sys.stdout, flush=True
        )

    reports = []
    say(f"# {lesson.title}", lesson.text)
    for number, round in enumerate(lesson.rounds, 1):
        code = "" if round.asks.demonstration else track.code(round)
        say(round.asks.text, code, round.asks.question)
        for seed in range(seeds):
            result = track.run(round.varied(seed, steps), lesson.title)
            for frame in result.frames if seed == 0 else ():
                lines = frame["code"].splitlines()
                say(frame["text"], *(lines[n] for n in frame["marked"]), frame["output"])
            say(result.headline(), *result.findings(), *result.remarks() * (seed == seeds - 1))
            reports.append(
                {"lesson": lesson.title, "round": number, "code": code, **_report(result)}
            )
    return reports


def _report(result: Result) -> dict[str, Any]:
    return {
        "seed": result.round.arms[0].experiment.seed,
        "figures": dict(result.figures),
        "answer": result.answer,
        "as_claimed": result.as_claimed,
        "conclusion": " ".join([result.headline(), *result.findings()]),
        "runs": list(map(str, result.paths)),
    }


def make_lesson(
    a: Annotated[Path, typer.Argument(metavar="A.h5", help="The first arm's run.")],
    b: Annotated[Path, typer.Argument(metavar="B.h5", help="The second arm's run.")],
    out: Out,
    title: Annotated[str, typer.Option(help="By default, the file's name.")] = "",
    text: Annotated[str, typer.Option(help="What opens the lesson.")] = "",
    question: Annotated[str, typer.Option(help="What the class predicts.")] = "",
    measure: Annotated[str, typer.Option(help="By default, the task's main metric.")] = "",
    explanation: Annotated[str, typer.Option(help="Shown after the race.")] = "",
    attach: Annotated[bool, typer.Option("--attach", help="Attach both runs.")] = False,
    trust: Trust = False,
) -> None:
    """Save the comparison of two runs as a lesson, in one file."""
    refuse_existing(out)
    if "/" in measure and measure not in (metrics := open_run(a).metrics):
        raise InputError(f"{a} has no metric '{measure}'. {suggest(measure, metrics)}")
    made = making.lesson_of(
        run_experiment(a, trust),
        run_experiment(b, trust),
        title or out.stem,
        text,
        question=question,
        measure=measure,
        explanation=explanation,
    )
    for side, path in enumerate((a, b) * attach):
        made = making.attach(made, 0, side, read_contents(path))
    _save(made, out)


def attach_run(
    name: Annotated[str, typer.Argument(metavar="LESSON", help="A file, or a bundled name.")],
    run: RunFile,
    out: Out,
    arm: Annotated[str, typer.Option(metavar="a|b", help="The arm that the run stands for.")],
    round: Annotated[int, typer.Option(min=1, metavar="N", help="The round.")] = 1,
    trust: Trust = False,
) -> None:
    """Copy a lesson, with a run that was recorded elsewhere attached."""
    refuse_existing(out)
    if arm.lower() not in SIDES:
        raise InputError(f"--arm must be a or b, not '{arm}'.")
    given = load_lesson(name)
    user_code.trust(given.python_files() if trust else ())
    _save(making.attach(given, round - 1, SIDES.index(arm.lower()), read_contents(run)), out)


def _save(made: Lesson, out: Path) -> None:
    files = save_lesson(made, out)
    print(f"Saved {out}" + (f", with {describe_files(files)}." if files else "."))

"""The commands `trickbench lessons`, `lesson`, `make-lesson` and `attach-run`."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, TextIO

import typer

from workbench_core.cli.arguments import AsJson, RunFile, Trust, experiment_of_run
from workbench_core.cli.output import print_json, print_table
from workbench_core.errors import Cancelled, InputError, suggest
from workbench_core.lessons import authoring, markup
from workbench_core.lessons.course import levels
from workbench_core.lessons.files import describe_files, load_lesson, save_lesson
from workbench_core.lessons.handout import check_handout_path, save_handout
from workbench_core.lessons.lesson import Lesson
from workbench_core.lessons.lesson_options import SIDES
from workbench_core.lessons.result import Result, RoundReport
from workbench_core.lessons.runner import LessonRunner
from workbench_core.spec.catalog import bundled
from workbench_core.spec.experiment import user_code
from workbench_core.spec.protocol.demonstrations import Frame
from workbench_core.store.outputs import refuse_existing
from workbench_core.store.run import open_run, read_contents

Out = Annotated[Path, typer.Option(metavar="FILE.lesson", help="The new lesson file.")]


def lessons(as_json: AsJson = False) -> None:
    """List the bundled lessons, in the order of the course."""
    if as_json:
        print_json(_describe_course())
        return
    for level in levels():
        print(level.heading, level.summary, sep="\n")
        print_table(
            [f"  {each.title}", f"{each.name} (or {each.number})"] for each in level.lessons
        )
        print()
    print("Run one by its name or its number, as in: trickbench lesson zero-grad")
    print("A number only names a lesson. Take them in the order of this list.")


def _describe_course() -> list[dict[str, object]]:
    """The rows are in the order of the lessons' numbers, on which scripts rely."""
    placed = [(level, each) for level in levels() for each in level.lessons]
    rows: dict[int, dict[str, object]] = {}
    for position, (level, each) in enumerate(placed, 1):
        rows[each.number] = {
            "number": each.number,
            "name": each.name,
            "title": each.title,
            "summary": each.summary,
            "level": level.number,
            "level_title": level.title,
            "position": position,
        }
    return [rows[number] for number in sorted(rows)]


def lesson(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="LESSON...",
            help="Lesson files, the names or numbers of bundled lessons, or 'all'.",
        ),
    ],
    seeds: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Run each round on this many seeds.")
    ] = 1,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Train each run for this many steps.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if a result is not what the lesson claims.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the lesson as a handout, in .html or .pdf."),
    ] = None,
    answers_last: Annotated[
        bool, typer.Option("--answers-last", help="Put the handout's answers on its last pages.")
    ] = False,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Run lessons without a window, and print what was measured."""
    sources = bundled.lessons().values() if names == ["all"] else names
    chosen = [load_lesson(source) for source in sources]
    _check_handout_options(chosen, out, answers_last)
    if trust:
        user_code.trust(file for each in chosen for file in each.python_files())
    stream = sys.stderr if as_json else sys.stdout
    reports = []
    try:
        with LessonRunner() as runner:
            for each in chosen:
                results, new_reports = _run_lesson(runner, each, seeds, steps, stream)
                reports += new_reports
                if out:
                    _save_handout(runner, each, results, out, answers_last)
                    print(f"Saved {out}.", file=stream)
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None
    if as_json:
        print_json([asdict(report) for report in reports])
    if check:
        _check_claims(reports)


def _check_handout_options(chosen: list[Lesson], out: Path | None, answers_last: bool) -> None:
    if out is None:
        if answers_last:
            raise InputError("--answers-last arranges a handout. Name one with --out.")
    elif len(chosen) > 1:
        raise InputError("A handout holds one lesson. Run the command once for each.")
    else:
        check_handout_path(out)


def _save_handout(
    runner: LessonRunner, lesson: Lesson, results: list[list[Result]], out: Path, answers_last: bool
) -> None:
    warnings = save_handout(
        lesson,
        [of_round[0] for of_round in results],
        out,
        answers_last=answers_last,
        other_seeds={index: of_round[1:] for index, of_round in enumerate(results)},
        runner=runner,
    )
    for warning in warnings:
        print(markup.without_controls(warning), file=sys.stderr)


def _run_lesson(
    runner: LessonRunner, lesson: Lesson, seeds: int, steps: int | None, stream: TextIO
) -> tuple[list[list[Result]], list[RoundReport]]:
    """Runs every round on every seed, and prints the text and the results as it goes."""
    results: list[list[Result]] = []
    reports = []
    words = lesson.words
    plain = partial(markup.to_terminal, lesson)
    _print_paragraph(stream, f"# {lesson.title}", plain(lesson.text))
    for number, round in enumerate(lesson.rounds, 1):
        options = round.options
        code = "" if options.demonstration else runner.code(round)
        _print_paragraph(stream, plain(options.text), code, plain(options.question))
        results.append([])
        for seed_offset in range(seeds):
            result = runner.run(round.varied(seed_offset, steps), lesson.title, words=words)
            if seed_offset == 0:
                for frame in result.frames:
                    _print_frame(stream, frame)
            lines = [result.headline(words), *result.findings(words)]
            if seed_offset == seeds - 1:
                lines += [result.disagreement(words), plain(options.explanation)]
                lines += result.footnotes(words)
            _print_paragraph(stream, *lines)
            results[-1].append(result)
            reports.append(result.report(lesson.title, number, code, words))
    return results, reports


def _print_frame(stream: TextIO, frame: Frame) -> None:
    lines = frame.code.splitlines()
    _print_paragraph(stream, frame.text, *(lines[number] for number in frame.marked), frame.output)


def _print_paragraph(stream: TextIO, *lines: str) -> None:
    """Prints the lines that are not empty, and then a blank one."""
    shown = [markup.without_controls(line) for line in lines if line]
    print(*shown, "", sep="\n", file=stream, flush=True)


def _check_claims(reports: list[RoundReport]) -> None:
    failed = [report for report in reports if not report.as_claimed]
    print(f"{len(reports) - len(failed)} of {len(reports)} came out as claimed.", file=sys.stderr)
    for report in failed:
        print(f"{report.lesson}, round {report.round}, seed {report.seed}", file=sys.stderr)
        for sentence in report.failed_checks:
            print(f"  {markup.without_controls(sentence)}", file=sys.stderr)
    if failed:
        raise typer.Exit(1)


def make_lesson(
    a: Annotated[Path, typer.Argument(metavar="A.h5", help="The first arm's run.")],
    b: Annotated[Path, typer.Argument(metavar="B.h5", help="The second arm's run.")],
    out: Out,
    title: Annotated[
        str, typer.Option(help="The lesson's title. The default is the file's name.")
    ] = "",
    text: Annotated[str, typer.Option(help="The text that opens the lesson.")] = "",
    question: Annotated[
        str, typer.Option(help="The question whose answer the students predict.")
    ] = "",
    measure: Annotated[
        str,
        typer.Option(help="The figure that settles it. The default is the task's main metric."),
    ] = "",
    explanation: Annotated[str, typer.Option(help="The text shown after the race.")] = "",
    attach: Annotated[
        bool, typer.Option("--attach", help="Keep both runs' curves and figures in the lesson.")
    ] = False,
    trust: Trust = False,
) -> None:
    """Save the comparison of two runs as a lesson, in one file."""
    refuse_existing(out)
    if "/" in measure:
        metrics = open_run(a).metrics
        if measure not in metrics:
            raise InputError(f"{a} has no metric '{measure}'. {suggest(measure, metrics)}")
    new_lesson = authoring.lesson_of(
        experiment_of_run(a, trust),
        experiment_of_run(b, trust),
        title or out.stem,
        text,
        question=question,
        measure=measure,
        explanation=explanation,
    )
    if attach:
        for side, path in enumerate((a, b)):
            new_lesson = authoring.attach(new_lesson, 0, side, read_contents(path))
    _save(new_lesson, out)


def attach_run(
    name: Annotated[
        str, typer.Argument(metavar="LESSON", help="A lesson file, or a bundled lesson's name.")
    ],
    run: RunFile,
    out: Out,
    arm: Annotated[str, typer.Option(metavar="a|b", help="The arm that the run stands for.")],
    round: Annotated[
        int, typer.Option(min=1, metavar="N", help="The round that the arm belongs to.")
    ] = 1,
    trust: Trust = False,
) -> None:
    """Copy a lesson, and attach a run from another machine to the copy."""
    refuse_existing(out)
    if arm.lower() not in SIDES:
        raise InputError(f"--arm must be a or b, not '{arm}'.")
    original = load_lesson(name)
    if trust:
        user_code.trust(original.python_files())
    _save(authoring.attach(original, round - 1, SIDES.index(arm.lower()), read_contents(run)), out)


def _save(lesson: Lesson, out: Path) -> None:
    if files := save_lesson(lesson, out):
        print(f"Saved {out}, with {describe_files(files)}.")
    else:
        print(f"Saved {out}.")

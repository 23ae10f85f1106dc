"""The command `trickbench tally`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench_core.cli.arguments import AsJson
from workbench_core.cli.output import print_cells, print_json
from workbench_core.errors import InputError
from workbench_core.lessons.tally import wording
from workbench_core.lessons.tally.counts import RoundTally, Tally, tally_folder
from workbench_core.lessons.tally.tables import answers_table, students_table, tally_json
from workbench_core.store import tables
from workbench_core.store.outputs import refuse_existing


def tally(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="The folder of the students' answers files.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Save every answer to this new file (.csv, .tex)."),
    ] = None,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Leave out the names of students and their files.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Count the guesses and results in a folder of students' answers."""
    if out is not None:
        refuse_existing(out)
        if out.suffix.lower() not in tables.KINDS:
            raise InputError(f"A tally is a table, so end the name of {out} with .csv or .tex.")
    found = tally_folder(folder)
    if not found.students:
        lines = [
            f"{folder}: {wording.describe_folder(found)}",
            *wording.notes_on(found, hide_names),
        ]
        raise InputError("\n".join(lines))
    if out is not None:
        tables.save_table(out, answers_table(found, hide_names))
    if as_json:
        print_json(tally_json(found, hide_names))
    else:
        _print_tally(found, hide_names)


def _print_tally(found: Tally, hide_names: bool) -> None:
    print(wording.describe_folder(found))
    for lesson in found.lessons:
        print(f"\n# {lesson.label}")
        for round in lesson.rounds:
            _print_round(round)
        print()
        print_cells(students_table(lesson, hide_names))
    print("", *wording.notes_on(found, hide_names), wording.LIMITS, sep="\n")


def _print_round(round: RoundTally) -> None:
    print(f"\nRound {round.number}: {round.question}")
    rows: list[list[object]] = [["Answer", "Guessed", "Measured", ""]]
    for key, label in round.choices.items():
        note = "expected" if key == round.expected else ""
        rows.append([label, round.guesses[key], round.measured[key], note])
    print_cells(rows)
    print(wording.describe_round(round))
    for spread in round.spreads:
        title = wording.measure_named(spread.measure).capitalised_title
        whose = f" ({spread.arm})" if spread.arm else ""
        print(f"{title}{whose}: {wording.describe_spread(spread)}.")
    if tries := wording.describe_knob_tries(round):
        print(tries)

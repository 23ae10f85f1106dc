"""What every command that conducts a study shares: its cost, its progress and Ctrl-C."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated

import typer

from workbench_core.cli.output import print_json
from workbench_core.client.progress import ProgressDisplay
from workbench_core.errors import Cancelled
from workbench_core.spec.protocol.whole_runs import Cost
from workbench_core.studies.conduct import conduct
from workbench_core.studies.listener import Declined, Listener
from workbench_core.studies.saved.question import Question
from workbench_core.studies.saved.study import Study
from workbench_core.studies.verdicts.notes import TIMING_WAITS

DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Only state the time and the disk space that it would take."),
]
Hosts = Annotated[
    list[str] | None,
    typer.Option(
        "--on",
        metavar="HOST",
        help="Work on this host, over SSH. Repeat it for several; 'local' is this machine.",
    ),
]


def conduct_and_report(
    question: Question,
    report: Callable[[Study], None],
    dry_run: bool = False,
    as_json: bool = False,
) -> None:
    """`report` prints the answer. After Ctrl-C it is given what has been finished, if anything."""
    carry_out_and_report(partial(conduct, question), report, dry_run, as_json)


def carry_out_and_report(
    carry_out: Callable[[Listener], Study],
    report: Callable[[Study], None],
    dry_run: bool,
    as_json: bool,
) -> None:
    costs: list[Cost] = []
    said: set[str] = set()
    display = ProgressDisplay()

    def on_cost(cost: Cost) -> bool:
        costs.append(cost)
        if not dry_run:
            display.say(cost.describe())
        return not dry_run

    def on_update(study: Study) -> None:
        """The timings may wait for hours behind a queue, and quality is known by then."""
        waits = any(TIMING_WAITS in row.notes for row in study.rows)
        if waits and study.summary not in said:
            said.add(study.summary)
            display.say(f"{study.summary} {TIMING_WAITS}")

    try:
        with display, _signals_as_ctrl_c():
            study = carry_out(Listener(display.show_progress, on_cost=on_cost, on_update=on_update))
    except Declined:
        if as_json:
            print_json(costs[0].model_dump())
        else:
            print(costs[0].describe())
        return
    except KeyboardInterrupt:
        raise Cancelled("Cancelled.") from None
    if study.has_answer:
        report(study)
    if study.status == "stopped":
        raise Cancelled(f"Stopped. {describe_how_to_continue(study)}")
    if not as_json:
        print(f"Saved as the study {study.id}.", file=sys.stderr)


def describe_how_to_continue(study: Study) -> str:
    command = f"trickbench studies resume {study.id}"
    if study.question.python_files() or study.question.commands:
        command += " --trust"
    return f"What has been finished is kept. Continue with '{command}'."


@contextmanager
def _signals_as_ctrl_c() -> Iterator[None]:
    """A terminal that closes, or a scheduler's time limit, stops a study as Ctrl-C does."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)

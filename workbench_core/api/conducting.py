"""Conducts a study for a Python call: states its cost, shows its progress, and stops cleanly."""

from collections.abc import Callable

from workbench_core.api.calls import Stopped, errors_for_python
from workbench_core.api.progress import progress_display
from workbench_core.errors import InputError
from workbench_core.spec.experiment.live_sources import live_sources
from workbench_core.spec.protocol.whole_runs import Cost
from workbench_core.studies.listener import Declined, Listener
from workbench_core.studies.saved.study import Study


def carry_out(
    work: Callable[[Listener], Study],
    progress: bool,
    max_seconds: float | None = None,
    saved: Study | None = None,
) -> Study:
    """Returns the study once it has its answer. Raises `Stopped` if the user stops it first.

    `saved` is the study that the work continues, if it is known already.
    """
    display = progress_display(progress)
    too_costly: list[Cost] = []

    def on_cost(cost: Cost) -> bool:
        if max_seconds is not None and cost.seconds > max_seconds:
            too_costly.append(cost)
            return False
        display.say(cost.describe())
        return True

    try:
        with errors_for_python(), display:
            study = work(Listener(display.show_progress, on_cost=on_cost))
    except Declined:
        raise InputError(
            f"{too_costly[0].describe()} That is over max_seconds={max_seconds}, so it was not "
            "started."
        ) from None
    except KeyboardInterrupt:
        if saved is not None:
            raise stopped(saved) from None
        raise Stopped("Stopped before anything was trained. Call it again to start.") from None
    if study.status == "stopped":
        raise stopped(study)
    return study


def stopped(study: Study, state: str = "What has been finished is kept.") -> Stopped:
    """The exception for a study that was stopped, which says how to continue it."""
    question = study.question
    live = live_sources(question.experiment)
    if question.kind != "sweep" and any(map(live_sources, question.experiments())):
        return Stopped(f"Stopped. {state} Make the same call again to continue.", study=study.id)
    arguments = [f'"{study.id}"']
    if live.keys() - {"data"}:
        arguments.append("model=...")
    if "data" in live:
        arguments.append("data=...")
    if question.python_files() or question.commands:
        arguments.append("trust=True")
    call = f"tb.resume_study({', '.join(arguments)})"
    return Stopped(f"Stopped. {state} Continue with {call}.", study=study.id)

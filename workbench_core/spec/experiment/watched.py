"""What is known of a run that `tb.watch` recorded from the user's own loop.

Such a run has curves, probes and weights, but no experiment that the engine could train.
"""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import TypedDict, cast

from workbench_core.errors import InputError

SCRIPT_KEY = "script"
"""A watched run has this key among its settings, and no experiment has."""


class WatchedScript(TypedDict):
    """The script that a run was watched in. This is the run's `watched` fact."""

    script: str
    """Its path. It is empty for a notebook or an interactive session."""
    arguments: list[str]
    model: str
    """The name of the model's class."""


def watched_script(facts: Mapping[str, object]) -> WatchedScript | None:
    """The script that trained the run, or None if Trickbench's engine trained it."""
    return cast(WatchedScript | None, facts.get("watched"))


def script_name(script: str) -> str:
    """The file's name, from a path of any system."""
    return PureWindowsPath(script).name or "a Python session"


def refuse_watched(facts: Mapping[str, object]) -> None:
    """Raises `InputError` for a watched run. Call it before anything that needs an experiment."""
    if reason := why_it_cannot_be_rebuilt(facts):
        raise InputError(reason)


def why_it_cannot_be_rebuilt(facts: Mapping[str, object]) -> str | None:
    """Why the engine can do nothing with the run, or None if the engine trained it."""
    watched = watched_script(facts)
    if watched is None:
        return None
    return (
        f"This run was watched in {script_name(watched['script'])}, which holds its data, model "
        "and loop. It has no experiment, so it cannot be resumed, branched, evaluated, used to "
        "predict, or made into a script, a model file or a lesson. Do that in your own code: "
        "run.model(into=module) or an export to safetensors gives you its weights."
    )


def why_it_cannot_be_steered(facts: Mapping[str, object]) -> str | None:
    """Why the run takes no commands such as pause and stop, or None if it does."""
    watched = watched_script(facts)
    if watched is None:
        return None
    return (
        f"This run is trained by {script_name(watched['script'])}, and Trickbench only watches "
        "it. It cannot be paused, stopped or changed from here. Press Ctrl-C where it runs."
    )
